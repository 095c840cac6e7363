# What every agent may read: workloads, their evidence, the kinds of Kubernetes itself that have a built-in rule,
# and the objects by which Flux and Argo CD deploy an addon.
- {apiGroups: [""], resources: [events, namespaces, nodes, persistentvolumeclaims, pods, services]}
- {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets]}
- {apiGroups: [apps.kruise.io], resources: [clonesets, daemonsets, statefulsets]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers]}
- {apiGroups: [batch], resources: [cronjobs, jobs]}
- {apiGroups: [coordination.k8s.io], resources: [leases]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices]}
- {apiGroups: [networking.k8s.io], resources: [ingresses]}
- {apiGroups: [policy], resources: [poddisruptionbudgets]}
- {apiGroups: [argoproj.io], resources: [applications]}
- {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases]}
- {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations]}
