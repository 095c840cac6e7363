{{- include "vitals.completeValues" . }}
{{- /* The certificate and the token are made once: an upgrade finds them on the cluster, and keeps them. */}}
{{- $name := include "vitals.name" . }}
{{- $client := dict "server" (printf "%s://localhost:7480" (ternary "http" "https" .Values.api.behindProxy)) }}
{{- if not (or .Values.api.tlsSecret .Values.api.behindProxy) }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace (print $name "-tls")).data }}
{{- if not $data }}
{{- $ca := genCA (print $name " API") 3650 }}
{{- $host := printf "%s-api.%s.svc" $name .Release.Namespace }}
{{- $leaf := genSignedCert $name (list "127.0.0.1") (list $host "localhost") 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (print $leaf.Cert $ca.Cert | b64enc) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
{{- $_ := get $data "ca.crt" | b64dec | set $client "ca" }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "vitals.metadata" (list . "-tls") | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
{{- if not .Values.api.adminSecret }}
{{- $token := lookup "v1" "Secret" .Release.Namespace (print $name "-admin") | dig "data" "token" "" | b64dec | default (randAlphaNum 40) }}
{{- $_ := set $client "token" $token }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "vitals.metadata" (list . "-admin") | nindent 2 }}
data:
  token: {{ b64enc $token }}
  admin.yaml: {{ toYaml $client | printf "%s\n" | b64enc }}
{{- end }}
{{- with include "vitals.receivers" . | fromJson }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "vitals.metadata" (list $ "-receivers") | nindent 2 }}
data: {{ toJson . }}
{{- end }}
