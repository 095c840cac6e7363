# HOST:PORT at which agents reach the hub. Join tokens carry it.
# Left empty, the Service's name, which only agents on this cluster can use.
advertise: ""
# How long a silent cluster's verdicts stand.
grace: 30s
# More than one needs PostgreSQL.
replicas: 1

database:
  # A Secret with a postgres:// URL under `key`. Left empty, SQLite on a volume.
  existingSecret: ""
  key: url

# SQLite's volume. It is kept when the release is uninstalled.
persistence:
  size: 10Gi
  storageClass: ""
  existingClaim: ""

# The Service for agents. Whatever is before it must pass TLS through.
agents:
  service: {type: ClusterIP, port: 7443, annotations: {}}

api:
  service: {type: ClusterIP, port: 7480, annotations: {}}
  # A kubernetes.io/tls Secret. Left empty, the chart makes a certificate.
  tlsSecret: ""
  # Serve plain HTTP, because an ingress or a mesh ends TLS.
  behindProxy: false
  # Where people open the page. Alerts link to it.
  externalUrl: ""
  # A Secret with the admin token under the key `token`. Left empty, the chart makes one.
  adminSecret: ""
  # Accept this cluster's tokens, for those bound to the chart's -viewer or -admin ClusterRole.
  kubernetesAuth: false

# Take Addons, Clusters and HealthRules from custom resources on this cluster.
gitops:
  enabled: false
  installCRDs: true

# kubernetes.io/tls Secrets with the CAs that sign agents, oldest first. Left empty, the hub keeps its own.
caSecrets: []

alerts:
  # These four are kept in a Secret. An entry of the form OWNER=VALUE gets that owner's alerts alone.
  alertmanagerUrls: []
  webhookUrls: []
  slackUrls: []
  pagerdutyKeys: []
  # A Secret of your own, with any of the keys VITALS_ALERTMANAGER_URL, VITALS_WEBHOOK_URL,
  # VITALS_SLACK_URL and VITALS_PAGERDUTY_KEY. Spaces part several entries.
  existingSecret: ""
  # Labels of clusters. There is one alert for each of their values.
  by: []
  # So many clusters that are lost together are one alert. With 0, only for Slack and PagerDuty.
  groupLost: 0

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  # A Secret with a viewer's token under the key `token`.
  tokenSecret: ""
  interval: 30s
  labels: {}
  # With api.tlsSecret, give its serverName and, unless that is public, its CA.
  tlsConfig: {}
prometheusRule:
  enabled: false
  labels: {}

image:
  # Where you pushed the image built from deploy/Dockerfile.
  repository: vitals
  # Left empty, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}

log:
  format: json
  level: info
extraArgs: []
extraEnv: []

fullnameOverride: ""
podAnnotations: {}
# Set these to null where the platform picks the user, as OpenShift does.
podSecurityContext: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
