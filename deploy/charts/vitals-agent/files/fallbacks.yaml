# What stands in for a value that is null or absent. Where it is not empty, it is as in values.yaml.
join: {token: ""}
proxy: {}
rbac: {extraRules: []}
checks:
  dryRuns: {namespace: vitals-canary, createNamespace: true}
image: {repository: vitals, pullPolicy: IfNotPresent}
log: {format: json, level: info}
networkPolicy: {}
resources: {}
podLabels: {}
podAnnotations: {}
podSecurityContext: {}
