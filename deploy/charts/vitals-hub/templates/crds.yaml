{{- include "vitals.completeValues" . }}
{{- if and .Values.gitops.enabled .Values.gitops.installCRDs }}
{{- /* Not in crds/, which Helm never upgrades. Kept on uninstall, since removing a CRD removes every definition. */}}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" }}
---
{{ merge (fromYaml .) (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}
