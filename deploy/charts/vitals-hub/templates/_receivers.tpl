{{- /* The files of receivers, as JSON: each is named as the hub's flag, and has one entry on a line. */}}
{{- define "vitals.receivers" -}}
{{- $files := dict }}
{{- with .Values.alerts }}
{{- range $flag, $entries := dict "alertmanager-url" .alertmanagerUrls "webhook-url" .webhookUrls "slack-url" .slackUrls "pagerduty-key" .pagerdutyKeys }}
{{- if $entries }}
{{- $_ := join "\n" $entries | b64enc | set $files $flag }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $files }}
{{- end }}
