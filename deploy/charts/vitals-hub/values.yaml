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

history:
  # How long to keep it. Left empty, 30d.
  retention: ""
  # How many transitions to keep. With 0, 2000000.
  rows: 0

agents:
  # Whatever is before this Service must pass TLS through.
  service:
    type: ClusterIP
    port: 7443
    annotations: {}
    # These five are the Service's fields of the same names.
    loadBalancerSourceRanges: []
    loadBalancerClass: ""
    externalTrafficPolicy: ""
    ipFamilyPolicy: ""
    ipFamilies: []
  # How long an agent's certificate lasts. Left empty, 24h.
  certificateLifetime: ""

api:
  service:
    type: ClusterIP
    port: 7480
    annotations: {}
    loadBalancerSourceRanges: []
    loadBalancerClass: ""
    externalTrafficPolicy: ""
    ipFamilyPolicy: ""
    ipFamilies: []
  # Either of these two needs `behindProxy`, or else `tlsSecret` and a proxy that speaks TLS to the hub.
  ingress:
    enabled: false
    host: ""
    className: ""
    # A kubernetes.io/tls Secret for the host. Left empty, the controller's own certificate.
    tlsSecret: ""
    annotations: {}
  httpRoute:
    enabled: false
    host: ""
    # The Gateway's HTTPS listener, such as {name: public, namespace: gateways, sectionName: https}.
    parentRefs: []
    annotations: {}
    # The stream of events never ends, so a request has no time limit. Set it to null for a Gateway without timeouts.
    timeouts: {request: 0s}
  # A kubernetes.io/tls Secret. Left empty, the chart makes a certificate.
  tlsSecret: ""
  # Serve plain HTTP, because an ingress or a mesh ends TLS.
  behindProxy: false
  # Where people open the page. Alerts link to it. Left empty, the host of the Ingress or HTTPRoute.
  externalUrl: ""
  # A Secret with the admin token under the key `token`. Left empty, the chart makes one.
  adminSecret: ""
  # Accept this cluster's tokens, for those bound to the chart's -viewer or -admin ClusterRole.
  kubernetesAuth: false
  # Accept only those that were made for one of these audiences.
  kubernetesAudiences: []

# Single sign-on, with an OpenID Connect provider.
oidc:
  issuer: ""
  clientId: ""
  # A Secret with the client's secret under the key `client-secret`, if it has one.
  existingSecret: ""
  # What each group gets, such as platform=admin or "network=operator;addons=team=network".
  groups: []
  # Left empty, these four are groups, email, [profile, email] and 12h.
  groupsClaim: ""
  usernameClaim: ""
  scopes: []
  session: ""
  # A ConfigMap with the provider's CA under the key `ca.crt`, unless that is public.
  caConfigMap: ""

# Take Addons, Clusters and HealthRules from custom resources on this cluster.
gitops:
  enabled: false
  installCRDs: true

# Take clusters from an inventory on this cluster.
inventory:
  # cluster-profile, ocm, cluster-api or fleet.
  kind: ""
  # Read it only in this namespace, which must exist. Left empty, in all. The inventory ocm has no namespaces.
  namespace: ""
# With ocm, write verdicts into Open Cluster Management's ManagedClusterAddOns.
publish: ""
# A Secret with a kubeconfig under the key `kubeconfig`. With it, gitops, inventory, publish and api.kubernetesAuth
# use that cluster and that user, and the chart grants the hub nothing.
kubeconfigSecret: ""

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
  # PagerDuty's Events API. An account in the EU needs https://events.eu.pagerduty.com/v2/enqueue.
  pagerdutyUrl: ""
  # How long a failure, or a recovery, must last to be told. Left empty, 1m.
  after: ""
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

# A NetworkPolicy that lets only the hub's two ports be reached.
networkPolicy:
  enabled: false
  # The peers that may reach each, such as {ipBlock: {cidr: 10.0.0.0/8}}. With none, any.
  agentsFrom: []
  apiFrom: []
  # Egress rules for the database, the API server, the sign-on provider and the receivers. With none, all egress is allowed.
  egress: []
  # Peers that serve DNS, which is allowed beside `egress`. With none, any.
  dnsTo: []

image:
  # Where you pushed the image vitals.
  repository: vitals
  # Left empty, the chart's appVersion.
  tag: ""
  # What deploy/image prints, such as sha256:3f… With it, the tag only informs.
  digest: ""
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
extraVolumes: []
extraVolumeMounts: []

fullnameOverride: ""
podLabels: {}
podAnnotations: {}
# Set it to null where the platform picks the user, as OpenShift does.
podSecurityContext: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
