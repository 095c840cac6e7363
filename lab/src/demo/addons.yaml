apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: cert-manager}
spec:
  owner: platform
  runbook: https://wiki.example.com/cert-manager
  probes:
    - {group: apps, resource: deployments, namespace: cert-manager, name: cert-manager}
    - {group: apps, resource: deployments, namespace: cert-manager, name: "*-webhook"}
    - {resource: validatingwebhookconfigurations, name: cert-manager-webhook}
---
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: checkout}
spec:
  owner: payments
  dependsOn: [coredns]
  runbook: https://wiki.example.com/checkout
  probes:
    - {group: apps, resource: deployments, namespace: shop, name: checkout}
    - {group: apps, resource: statefulsets, namespace: shop, name: checkout-cache}
---
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: coredns}
spec:
  owner: platform
  probes:
    - selector: {matchLabels: {app: coredns}}
  checks:
    - {name: resolves, every: 2s, dns: {name: kubernetes.default.svc.cluster.local}}
---
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: ingress}
spec:
  owner: network
  dependsOn: [coredns]
  runbook: https://wiki.example.com/ingress
  probes:
    - {group: apps, resource: deployments, namespace: ingress, name: ingress-controller}
---
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: log-shipper}
spec:
  owner: observability
  dependsOn: [coredns]
  probes:
    - {group: apps, resource: daemonsets, namespace: monitoring, name: log-shipper}
---
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: prometheus}
spec:
  clusters: {matchLabels: {env: prod}}
  owner: observability
  probes:
    - {group: apps, resource: statefulsets, namespace: monitoring, name: prometheus}
    - {group: apps, resource: daemonsets, namespace: monitoring, name: node-exporter}
