# What every agent may read: workloads, their evidence, and the kinds of Kubernetes itself that have a built-in rule.
- {apiGroups: [""], resources: [namespaces, nodes, persistentvolumeclaims, pods, services]}
- {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets]}
- {apiGroups: [apps.kruise.io], resources: [clonesets, daemonsets, statefulsets]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers]}
- {apiGroups: [batch], resources: [cronjobs, jobs]}
- {apiGroups: [networking.k8s.io], resources: [ingresses]}
- {apiGroups: [policy], resources: [poddisruptionbudgets]}
