{{- $name := include "vitals.name" . }}
{{- $postgres := .Values.database.existingSecret }}
{{- $tls := not .Values.api.behindProxy }}
{{- $receivers := include "vitals.receivers" . | fromJson }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if $receivers }}
{{- /* A hub reads its receivers when it starts, so a change to them must replace the pods. */}}
{{- $_ := toJson $receivers | sha256sum | set $annotations "checksum/receivers" }}
{{- end }}
{{- if and (gt (int .Values.replicas) 1) (not $postgres) }}
{{- fail "several replicas need PostgreSQL: set database.existingSecret" }}
{{- end }}
{{- if and .Values.api.behindProxy .Values.api.tlsSecret }}
{{- fail "set api.tlsSecret or api.behindProxy, not both" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "vitals.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # One hub at a time may open a SQLite database.
  strategy: {type: {{ empty $postgres | ternary "Recreate" "RollingUpdate" }}}
  selector:
    matchLabels:
      {{- include "vitals.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "vitals.labels" . | nindent 8 }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "vitals.pod" . | nindent 6 }}
      automountServiceAccountToken: {{ or .Values.gitops.enabled .Values.api.kubernetesAuth }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "vitals.selector" . | nindent 14 }}
      containers:
        - name: hub
          {{- include "vitals.container" . | nindent 10 }}
          args:
            - hub
            - --data-dir=/var/lib/vitals/hub
            - --listen=0.0.0.0:7443
            - --api-listen=0.0.0.0:7480
            - {{ .Values.advertise | default (printf "%s-agents.%s.svc:%d" $name .Release.Namespace (int .Values.agents.service.port)) | print "--advertise=" | quote }}
            - --grace={{ .Values.grace }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- if $tls }}
            - --api-tls-cert=/etc/vitals/tls/tls.crt
            - --api-tls-key=/etc/vitals/tls/tls.key
            {{- else }}
            - --api-behind-proxy
            {{- end }}
            {{- range $index, $_ := .Values.caSecrets }}
            - --ca-cert=/etc/vitals/ca-{{ $index }}/tls.crt
            - --ca-key=/etc/vitals/ca-{{ $index }}/tls.key
            {{- end }}
            {{- if .Values.gitops.enabled }}
            - --crds
            {{- end }}
            {{- if .Values.api.kubernetesAuth }}
            - --kubernetes-auth
            {{- end }}
            {{- with .Values.api.externalUrl }}
            - {{ print "--external-url=" . | quote }}
            {{- end }}
            {{- range $flag, $_ := $receivers }}
            - --{{ $flag }}-file=/etc/vitals/receivers/{{ $flag }}
            {{- end }}
            {{- range .Values.alerts.by }}
            - {{ print "--alert-by=" . | quote }}
            {{- end }}
            {{- with .Values.alerts.groupLost }}
            - --group-lost={{ int . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: VITALS_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ .Values.api.adminSecret | default (print $name "-admin") | quote }}, key: token}
            {{- with $postgres }}
            - name: VITALS_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.database.key }}}
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          {{- with .Values.alerts.existingSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: agents, containerPort: 7443}
            - {name: api, containerPort: 7480}
          {{- $scheme := ternary "HTTPS" "HTTP" $tls }}
          # A migration, or loading a large fleet, comes before the hub listens.
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/vitals}
            - {name: tmp, mountPath: /tmp}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/vitals/tls, readOnly: true}
            {{- end }}
            {{- if $receivers }}
            - {name: receivers, mountPath: /etc/vitals/receivers, readOnly: true}
            {{- end }}
            {{- range $index, $_ := .Values.caSecrets }}
            - {name: ca-{{ $index }}, mountPath: /etc/vitals/ca-{{ $index }}, readOnly: true}
            {{- end }}
      volumes:
        - name: data
          {{- if $postgres }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}
          {{- end }}
        # SQLite sorts large results there.
        - {name: tmp, emptyDir: {}}
        {{- if $tls }}
        - name: tls
          secret: {secretName: {{ .Values.api.tlsSecret | default (print $name "-tls") | quote }}}
        {{- end }}
        {{- if $receivers }}
        - name: receivers
          secret: {secretName: {{ print $name "-receivers" | quote }}}
        {{- end }}
        {{- range $index, $secret := .Values.caSecrets }}
        - name: ca-{{ $index }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "vitals.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "vitals.selector" . | nindent 6 }}
{{- end }}
