{{- include "vitals.completeValues" . }}
{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "vitals.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "vitals.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{protocol: TCP, port: 7443}]
      {{- with .Values.networkPolicy.agentsFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{protocol: TCP, port: 7480}]
      {{- with .Values.networkPolicy.apiFrom }}
      from: {{ toJson . }}
      {{- end }}
  egress:
    {{- include "vitals.egress" . | nindent 4 }}
{{- end }}
