{{- define "vitals.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "vitals.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "vitals.labels" -}}
{{ include "vitals.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a namespaced object. Takes the context and what to add to the name. */}}
{{- define "vitals.metadata" -}}
{{- $ := first . -}}
name: {{ print (include "vitals.name" $) (last .) | quote }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "vitals.labels" $ | nindent 2 }}
{{- end }}

{{- define "vitals.podLabels" -}}
{{- range $key, $_ := include "vitals.selector" . | fromYaml }}
{{- if hasKey $.Values.podLabels $key }}
{{- fail (printf "podLabels cannot set %s, by which the chart selects its pods" $key) }}
{{- end }}
{{- end }}
{{- mergeOverwrite (include "vitals.labels" . | fromYaml) .Values.podLabels | toJson }}
{{- end }}

{{/* An argument for each value that is set. Takes a flag's name, and a value or a list of them. */}}
{{- define "vitals.flag" -}}
{{- $flag := first . }}
{{- range kindIs "slice" (last .) | ternary (last .) (rest .) | compact }}
{{- /* Helm would print a large number with an exponent, and the kubelet would expand $(NAME). */}}
{{- $text := kindIs "float64" . | ternary (int64 .) . | toString | replace "$" "$$" }}
- {{ printf "--%s=%s" $flag $text | quote }}
{{- end }}
{{- end }}

{{/* Where and as whom the pod runs. It meets the `restricted` Pod Security level. */}}
{{- define "vitals.pod" -}}
serviceAccountName: {{ include "vitals.name" . | quote }}
# The variables that describe a Service named vitals-hub would read as flags.
enableServiceLinks: false
securityContext:
  {{- merge (dict "runAsNonRoot" true) (deepCopy .Values.podSecurityContext) (dict "seccompProfile" (dict "type" "RuntimeDefault")) | toYaml | nindent 2 }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "vitals.container" -}}
{{- with .Values.image -}}
image: {{ list (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) .digest | compact | join "@" | quote }}
{{- end }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* With no rules of the user's it allows all, which a namespace that denies by default needs to be told. */}}
{{- define "vitals.egress" -}}
{{- with .Values.networkPolicy }}
{{- if .egress -}}
# OpenShift's name servers listen on 5353.
- ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}, {protocol: UDP, port: 5353}, {protocol: TCP, port: 5353}]
  {{- with .dnsTo }}
  to: {{ toJson . }}
  {{- end }}
{{- range .egress }}
- {{ toJson . }}
{{- end }}
{{- else -}}
- {}
{{- end }}
{{- end }}
{{- end }}
