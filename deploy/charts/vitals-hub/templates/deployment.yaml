{{- include "vitals.completeValues" . }}
{{- include "vitals.checkValues" . }}
{{- $name := include "vitals.name" . }}
{{- $postgres := .Values.database.existingSecret }}
{{- $tls := not .Values.api.behindProxy }}
{{- $receivers := include "vitals.receivers" . | fromJson }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- if $receivers }}
{{- /* A hub reads its receivers when it starts, so a change to them must replace the pods. */}}
{{- $_ := toJson $receivers | sha256sum | set $annotations "checksum/receivers" }}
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
      labels: {{ include "vitals.podLabels" . }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "vitals.pod" . | nindent 6 }}
      automountServiceAccountToken: {{ include "vitals.usesAccount" . | empty | not }}
      # A hub that publishes takes longer to stop, since it first sets its conditions to Unknown.
      terminationGracePeriodSeconds: {{ empty .Values.publish | ternary 30 45 }}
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
            - --listen=[::]:7443
            - --api-listen=[::]:7480
            {{- include "vitals.flags" . | trim | nindent 12 }}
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
            {{- if .Values.kubeconfigSecret }}
            - --kubeconfig=/etc/vitals/management/kubeconfig
            {{- end }}
            {{- if .Values.oidc.caConfigMap }}
            - --oidc-ca=/etc/vitals/oidc/ca.crt
            {{- end }}
            {{- range $flag, $_ := $receivers }}
            - --{{ $flag }}-file=/etc/vitals/receivers/{{ $flag }}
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
            {{- with .Values.oidc.existingSecret }}
            - name: VITALS_OIDC_CLIENT_SECRET
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: client-secret}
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
            {{- if .Values.kubeconfigSecret }}
            - {name: management, mountPath: /etc/vitals/management, readOnly: true}
            {{- end }}
            {{- if .Values.oidc.caConfigMap }}
            - {name: oidc, mountPath: /etc/vitals/oidc, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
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
        {{- with .Values.kubeconfigSecret }}
        - name: management
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.oidc.caConfigMap }}
        - name: oidc
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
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
