{{- include "vitals.completeValues" . }}
# Empty here, so that no upgrade touches what the agent writes into it, and the agent needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  {{- include "vitals.metadata" (list . "-identity") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
{{- if and .Values.join.token .Values.join.existingSecret }}
{{- fail "set join.token or join.existingSecret, not both" }}
{{- end }}
{{- with .Values.join.token }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "vitals.metadata" (list $ "-join") | nindent 2 }}
data:
  token: {{ trim . | b64enc }}
{{- end }}
