join:
  # What `vitals join-token` prints. It is needed until the agent has joined.
  token: ""
  # In place of `token`: a Secret that has it under the key `token`.
  existingSecret: ""

# This cluster's name. Only a token made for a pattern needs it.
clusterName: ""
# HOST:PORT, in place of the address in the token.
hub: ""

proxy:
  # The proxy through which to reach the hub, such as http://proxy.internal:3128.
  https: ""
  # Further hosts to reach directly. The cluster's own API server always is.
  noProxy: ""

rbac:
  # More to read, such as {apiGroups: [cert-manager.io], resources: [clusterissuers]}.
  # Any ClusterRole labelled vitals.dev/aggregate-to-agent: "true" is added too.
  extraRules: []

checks:
  # The hosts and address ranges that checks may reach, such as ["*.svc", "*.svc.cluster.local"]. With none, they are off.
  allow: []
  # IP:PORT of the name server for checks. Left empty, the pod's.
  resolver: ""
  dryRuns:
    # What admission checks may create as a dry run, such as [configmaps, certificates.cert-manager.io].
    # It needs Kubernetes 1.30, whose admission policy refuses the agent the real request.
    resources: []
    # The one namespace in which they may.
    namespace: vitals-canary
    createNamespace: true

# A NetworkPolicy that lets nothing connect to the agent.
networkPolicy:
  enabled: false
  # Egress rules for the API server, the hub or its proxy, and what checks reach. With none, all egress is allowed.
  egress: []
  # Peers that serve DNS, which is allowed beside `egress`. With none, any.
  dnsTo: []

image:
  # Where you pushed the image vitals-agent. The larger image vitals has the agent too.
  repository: vitals
  # Left empty, the chart's appVersion.
  tag: ""
  # What deploy/image prints, such as sha256:3f… With it, the tag only informs.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 256Mi}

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
