# Installs the agent on every cluster of one namespace, by the Cluster API Add-on Provider for Helm.
# Fill in the two addresses and the token. docs/inventories.md has the steps.
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: HelmChartProxy
metadata:
  name: vitals-agent
spec:
  clusterSelector: {}
  repoURL: oci://registry.example.com/charts
  chartName: vitals-agent
  releaseName: vitals-agent
  namespace: vitals
  valuesTemplate: |
    clusterName: "{{ .Cluster.metadata.name }}"
    join:
      token: JOIN_TOKEN
    image:
      repository: registry.example.com/vitals-agent
