{{/* Where people open the page, if the chart knows. */}}
{{- define "vitals.externalUrl" -}}
{{- with .Values.api }}
{{- if .externalUrl }}{{ .externalUrl }}
{{- else if .ingress.enabled }}https://{{ .ingress.host }}
{{- else if .httpRoute.enabled }}https://{{ .httpRoute.host }}
{{- end }}
{{- end }}
{{- end }}

{{/* The flags that come from a value. One that is not set is left out, so that the hub's default or `extraArgs` decides. */}}
{{- define "vitals.flags" -}}
{{- $values := .Values }}
{{- $service := printf "%s-agents.%s.svc:%d" (include "vitals.name" .) .Release.Namespace (int $values.agents.service.port) }}
{{- $flags := dict
  "advertise" ($values.advertise | default $service)
  "grace" $values.grace
  "log-format" $values.log.format
  "log-level" $values.log.level
  "history-retention" $values.history.retention
  "history-rows" $values.history.rows
  "certificate-lifetime" $values.agents.certificateLifetime
  "external-url" (include "vitals.externalUrl" .)
  "kubernetes-audience" $values.api.kubernetesAudiences
  "inventory" $values.inventory.kind
  "inventory-namespace" $values.inventory.namespace
  "publish" $values.publish
  "alert-after" $values.alerts.after
  "alert-by" $values.alerts.by
  "group-lost" $values.alerts.groupLost
  "pagerduty-url" $values.alerts.pagerdutyUrl
  "oidc-issuer" $values.oidc.issuer
  "oidc-client-id" $values.oidc.clientId
  "oidc-group" $values.oidc.groups
  "oidc-groups-claim" $values.oidc.groupsClaim
  "oidc-username-claim" $values.oidc.usernameClaim
  "oidc-scopes" $values.oidc.scopes
  "oidc-session" $values.oidc.session
}}
{{- range $flag, $value := $flags }}
{{- include "vitals.flag" (list $flag $value) }}
{{- end }}
{{- end }}

{{/* Refuses the values with which a hub would not start, or would not be reached. */}}
{{- define "vitals.checkValues" -}}
{{- with .Values }}
{{- if and (gt (int .replicas) 1) (not .database.existingSecret) }}
{{- fail "several replicas need PostgreSQL: set database.existingSecret" }}
{{- end }}
{{- if and .api.behindProxy .api.tlsSecret }}
{{- fail "set api.tlsSecret or api.behindProxy, not both" }}
{{- end }}
{{- if and (or .api.ingress.enabled .api.httpRoute.enabled) (not (or .api.behindProxy .api.tlsSecret)) }}
{{- fail "an Ingress or HTTPRoute needs api.behindProxy, or else api.tlsSecret and a proxy that is set to speak TLS to the hub" }}
{{- end }}
{{- if and .api.kubernetesAudiences (not .api.kubernetesAuth) }}
{{- fail "api.kubernetesAudiences needs api.kubernetesAuth" }}
{{- end }}
{{- if and (or .oidc.issuer .oidc.clientId .oidc.groups .oidc.existingSecret) (not (and .oidc.issuer .oidc.clientId)) }}
{{- fail "single sign-on needs both oidc.issuer and oidc.clientId" }}
{{- end }}
{{- if and .inventory.namespace (eq (.inventory.kind | default "ocm") "ocm") }}
{{- fail "inventory.namespace needs an inventory.kind that has namespaces: cluster-profile, cluster-api or fleet" }}
{{- end }}
{{- end }}
{{- end }}
