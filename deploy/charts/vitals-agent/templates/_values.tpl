{{/*
Every template begins with this, and may then take each map of files/fallbacks.yaml to be there.
Helm drops a value that is set to null, and `helm upgrade --reuse-values` lacks those that a newer chart added.
*/}}
{{- define "vitals.completeValues" -}}
{{- include "vitals.dropNulls" .Values }}
{{- include "vitals.fill" (list .Values (.Files.Get "files/fallbacks.yaml" | fromYaml)) }}
{{- end }}

{{/* Helm keeps a null for which the chart has no default. Globals are shared with other charts, and stay as they are. */}}
{{- define "vitals.dropNulls" -}}
{{- range $key, $value := . }}
{{- if kindIs "invalid" $value }}
{{- $_ := unset $ $key }}
{{- else if and (kindIs "map" $value) (ne $key "global") }}
{{- include "vitals.dropNulls" $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Not `merge`, which would replace a false or a 0 too. */}}
{{- define "vitals.fill" -}}
{{- $values := first . }}
{{- range $key, $fallback := last . }}
{{- if not (hasKey $values $key) }}
{{- $_ := set $values $key $fallback }}
{{- else if kindIs "map" $fallback }}
{{- include "vitals.fill" (list (get $values $key) $fallback) }}
{{- end }}
{{- end }}
{{- end }}
