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
  # Nothing may connect. The kubelet's probes come from the pod's own node, which no policy stops.
  policyTypes: [Ingress, Egress]
  egress:
    {{- include "vitals.egress" . | nindent 4 }}
{{- end }}
