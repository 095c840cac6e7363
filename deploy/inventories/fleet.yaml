# Installs the agent on every cluster that a Fleet GitRepo targets.
# Fill in the two addresses and the token. docs/inventories.md has the steps.
defaultNamespace: vitals
helm:
  chart: oci://registry.example.com/charts/vitals-agent
  releaseName: vitals-agent
  values:
    clusterName: "${ .ClusterName }"
    join:
      token: JOIN_TOKEN
    image:
      repository: registry.example.com/vitals-agent
