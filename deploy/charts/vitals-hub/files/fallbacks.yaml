# What stands in for a value that is null or absent. Where it is not empty, it is as in values.yaml.
grace: 30s
replicas: 1
database: {key: url}
persistence: {size: 10Gi}
history: {}
agents:
  service: {type: ClusterIP, port: 7443}
api:
  service: {type: ClusterIP, port: 7480}
  behindProxy: false
  ingress: {}
  httpRoute: {}
oidc: {}
gitops: {installCRDs: true}
inventory: {}
alerts: {}
serviceMonitor: {interval: 30s}
prometheusRule: {}
image: {repository: vitals, pullPolicy: IfNotPresent}
log: {format: json, level: info}
networkPolicy: {}
resources: {}
podLabels: {}
podAnnotations: {}
podSecurityContext: {}
