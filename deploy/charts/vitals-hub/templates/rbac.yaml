{{- include "vitals.completeValues" . }}
{{- $name := include "vitals.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "vitals.metadata" (list . "") | nindent 2 }}
{{- if include "vitals.usesAccount" . }}
{{- $rules := include "vitals.clusterRules" . | trim }}
{{- if $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "vitals.labels" . | nindent 4 }}
rules:
  {{- nindent 2 $rules }}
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
{{- with .Values.inventory.namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-inventory
  namespace: {{ quote . }}
  labels:
    {{- include "vitals.labels" $ | nindent 4 }}
rules:
  {{- include "vitals.inventoryRule" $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-inventory
  namespace: {{ quote . }}
  labels:
    {{- include "vitals.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-inventory}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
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
