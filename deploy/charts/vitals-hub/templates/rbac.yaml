{{- $name := include "vitals.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "vitals.metadata" (list . "") | nindent 2 }}
{{- if or .Values.gitops.enabled .Values.api.kubernetesAuth }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "vitals.labels" . | nindent 4 }}
rules:
  {{- if .Values.gitops.enabled }}
  - {apiGroups: [vitals.dev], resources: [addons, clusters, healthrules, silences], verbs: [get, list, watch]}
  - {apiGroups: [vitals.dev], resources: [addons/status, clusters/status, healthrules/status, silences/status], verbs: [patch]}
  {{- end }}
  {{- if .Values.api.kubernetesAuth }}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "vitals.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
{{- if .Values.api.kubernetesAuth }}
{{- range $role, $verb := dict "viewer" "view" "admin" "administer" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ $role }}
  labels:
    {{- include "vitals.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [vitals.dev], resources: [fleet], verbs: [{{ $verb }}]}
{{- end }}
{{- end }}
