{{- include "vitals.completeValues" . }}
{{- $service := print (include "vitals.name" .) "-api" }}
{{- with .Values.api.ingress }}
{{- if .enabled }}
{{- $host := required "api.ingress.host must name the page's host" .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "vitals.metadata" (list $ "-api") | nindent 2 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # Every request carries a token, so TLS is not a choice.
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ quote $service }}, port: {name: api}}
{{- end }}
{{- end }}
{{- with .Values.api.httpRoute }}
{{- if .enabled }}
{{- if not .parentRefs }}
{{- fail "api.httpRoute.parentRefs must name a Gateway" }}
{{- end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "vitals.metadata" (list $ "-api") | nindent 2 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  parentRefs: {{ toJson .parentRefs }}
  hostnames: [{{ required "api.httpRoute.host must name the page's host" .host | quote }}]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /}
      backendRefs:
        - {name: {{ quote $service }}, port: {{ $.Values.api.service.port }}}
      {{- with .timeouts }}
      timeouts: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
