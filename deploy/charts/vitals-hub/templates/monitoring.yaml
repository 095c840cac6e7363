{{- include "vitals.completeValues" . }}
{{- $name := include "vitals.name" . }}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "vitals.metadata" (list $ "") | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "vitals.selector" $ | nindent 6 }}
      app.kubernetes.io/component: api
  endpoints:
    - port: api
      interval: {{ .interval }}
      scheme: {{ ternary "http" "https" $.Values.api.behindProxy }}
      authorization:
        credentials: {name: {{ required "serviceMonitor.tokenSecret must name a Secret with a viewer's token" .tokenSecret | quote }}, key: token}
      {{- if .tlsConfig }}
      tlsConfig: {{ toJson .tlsConfig }}
      {{- else if not (or $.Values.api.behindProxy $.Values.api.tlsSecret) }}
      tlsConfig:
        serverName: {{ $name }}-api.{{ $.Release.Namespace }}.svc
        ca:
          secret: {name: {{ $name }}-tls, key: ca.crt}
      {{- end }}
{{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "vitals.metadata" (list . "") | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
