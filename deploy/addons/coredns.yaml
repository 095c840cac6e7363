# The cluster's own DNS.
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: coredns}
spec:
  probes:
    - {resource: deployments, namespace: kube-system, name: coredns, minReady: 1}
  checks:
    - name: resolves
      # A pod's resolver adds the cluster's domain.
      dns: {name: kubernetes.default.svc}
