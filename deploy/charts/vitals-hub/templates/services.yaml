{{- include "vitals.completeValues" . }}
{{- range $port := list "agents" "api" }}
{{- $service := (get $.Values $port).service }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "vitals.metadata" (list $ (print "-" $port)) | nindent 2 }}
    app.kubernetes.io/component: {{ $port }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $service.type }}
  {{- range $field := list "loadBalancerSourceRanges" "loadBalancerClass" "externalTrafficPolicy" "ipFamilyPolicy" "ipFamilies" }}
  {{- with get $service $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector:
    {{- include "vitals.selector" $ | nindent 4 }}
  ports:
    - {name: {{ $port }}, port: {{ $service.port }}, targetPort: {{ $port }}}
{{- end }}
