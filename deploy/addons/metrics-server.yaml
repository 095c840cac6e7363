# metrics-server, as its manifests install it.
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: metrics-server}
spec:
  probes:
    - {resource: deployments, namespace: kube-system, name: "metrics-server*", minReady: 1}
    - {resource: apiservices, name: v1beta1.metrics.k8s.io}
  checks:
    - name: serves
      # It signs its own certificate.
      http:
        url: https://metrics-server.kube-system.svc:443/readyz
        insecureSkipVerify: true
