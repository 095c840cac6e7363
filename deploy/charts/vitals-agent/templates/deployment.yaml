{{- include "vitals.completeValues" . }}
{{- $name := include "vitals.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "vitals.metadata" (list . "") | nindent 2 }}
spec:
  replicas: 1
  # Two agents with one identity would take the stream from each other.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "vitals.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ include "vitals.podLabels" . }}
      annotations:
        {{- merge (dict "vitals.dev/join-checksum" (sha256sum .Values.join.token)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "vitals.pod" . | nindent 6 }}
      containers:
        - name: agent
          {{- include "vitals.container" . | nindent 10 }}
          command: [/usr/local/bin/vitals-agent]
          args:
            - --identity-secret={{ .Release.Namespace }}/{{ $name }}-identity
            - --health-listen=[::]:8081
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- range $flag, $value := dict
              "cluster-name" .Values.clusterName
              "hub" .Values.hub
              "allow-checks" (join "," .Values.checks.allow)
              "check-resolver" .Values.checks.resolver
            }}
            {{- with include "vitals.flag" (list $flag $value) | trim }}
            {{- nindent 12 . }}
            {{- end }}
            {{- end }}
            {{- if .Values.checks.dryRuns.resources }}
            - --allow-dry-runs
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: VITALS_JOIN
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.join.existingSecret | default (print $name "-join") | quote }}
                  key: token
                  # An agent that has joined needs none.
                  optional: true
            {{- with .Values.proxy.https }}
            - {name: HTTPS_PROXY, value: {{ quote . }}}
            - {name: NO_PROXY, value: {{ list "$(KUBERNETES_SERVICE_HOST)" $.Values.proxy.noProxy | compact | join "," | quote }}}
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
          {{- with .Values.extraVolumeMounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
      {{- with .Values.extraVolumes }}
      volumes: {{ toJson . }}
      {{- end }}
