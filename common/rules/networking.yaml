# Gateways and routes.
# Where no case matches, conventions decide.
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: gateway.gateway.networking.k8s.io}
spec:
  group: gateway.networking.k8s.io
  kind: Gateway
  cases:
    - {condition: Accepted=True, when: "!status.conditions.exists(c, c.type in ['Programmed', 'Ready'] || c.status == 'False')", health: Progressing, reason: NotProgrammed}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: httproute.gateway.networking.k8s.io}
spec:
  group: gateway.networking.k8s.io
  kind: HTTPRoute
  cases:
    # Controllers leave behind the entries of parents that an earlier generation named.
    - when: >-
        size(spec.parentRefs) > 0
        && spec.parentRefs.all(r, status.parents.exists(p, p.parentRef.name == r.name
        && p.conditions.exists(c, c.type == 'Accepted' && c.observedGeneration == metadata.generation)))
        && status.parents.all(p, p.conditions.all(c, c.observedGeneration < metadata.generation
        || (c.type in ['Accepted', 'ResolvedRefs', 'Programmed'] && c.status == 'True')))
      health: Healthy
      reason: Accepted
      message: "'every parent has accepted it'"
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: grpcroute.gateway.networking.k8s.io}
spec:
  group: gateway.networking.k8s.io
  kind: GRPCRoute
  cases:
    # Controllers leave behind the entries of parents that an earlier generation named.
    - when: >-
        size(spec.parentRefs) > 0
        && spec.parentRefs.all(r, status.parents.exists(p, p.parentRef.name == r.name
        && p.conditions.exists(c, c.type == 'Accepted' && c.observedGeneration == metadata.generation)))
        && status.parents.all(p, p.conditions.all(c, c.observedGeneration < metadata.generation
        || (c.type in ['Accepted', 'ResolvedRefs', 'Programmed'] && c.status == 'True')))
      health: Healthy
      reason: Accepted
      message: "'every parent has accepted it'"
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: httpproxy.projectcontour.io}
spec:
  group: projectcontour.io
  kind: HTTPProxy
  cases:
    - {when: status.currentStatus == 'NotReconciled', health: Progressing, reason: NotReconciled, message: status.description}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: managedcertificate.networking.gke.io}
spec:
  group: networking.gke.io
  kind: ManagedCertificate
  cases:
    - {when: "status.domainStatus.exists(d, d.status.startsWith('Failed'))", health: Degraded, reason: ProvisioningFailed, message: "'a domain cannot be validated'"}
    - {when: status.certificateStatus == 'Active', health: Healthy, reason: Active, message: "'it is issued'"}
    - {when: status.certificateStatus.contains('Failed'), health: Degraded, reason: ProvisioningFailed, message: status.certificateStatus}
    - {health: Progressing, reason: Provisioning, message: "'it is not issued yet'"}
