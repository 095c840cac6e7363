{{/* Not empty if the hub talks to this cluster's API server. With a kubeconfig, its rights are that user's. */}}
{{- define "vitals.usesAccount" -}}
{{- with .Values }}
{{- if and (or .gitops.enabled .api.kubernetesAuth .inventory.kind .publish) (not .kubeconfigSecret) }}true{{ end }}
{{- end }}
{{- end }}

{{- define "vitals.inventoryRule" -}}
{{- $resources := dict
  "cluster-profile" (list "multicluster.x-k8s.io" "clusterprofiles")
  "ocm" (list "cluster.open-cluster-management.io" "managedclusters")
  "cluster-api" (list "cluster.x-k8s.io" "clusters")
  "fleet" (list "fleet.cattle.io" "clusters")
}}
{{- $resource := get $resources .Values.inventory.kind -}}
- {apiGroups: [{{ first $resource }}], resources: [{{ last $resource }}], verbs: [get, list, watch]}
{{- end }}

{{/* What the hub may do in the whole cluster. */}}
{{- define "vitals.clusterRules" -}}
{{- if .Values.gitops.enabled }}
- {apiGroups: [vitals.dev], resources: [addons, clusters, healthrules, silences], verbs: [get, list, watch]}
- {apiGroups: [vitals.dev], resources: [addons/status, clusters/status, healthrules/status, silences/status], verbs: [patch]}
{{- end }}
{{- if .Values.api.kubernetesAuth }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}
{{- if and .Values.inventory.kind (not .Values.inventory.namespace) }}
{{ include "vitals.inventoryRule" . }}
{{- end }}
{{- if .Values.publish }}
- {apiGroups: [addon.open-cluster-management.io], resources: [managedclusteraddons], verbs: [get, list, watch]}
- {apiGroups: [addon.open-cluster-management.io], resources: [managedclusteraddons/status], verbs: [patch]}
{{- end }}
{{- end }}
