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
    - {condition: Accepted=True, when: "!status.conditions.exists(c, c.type in ['Programmed', 'Ready'] || c.status == 'False')", health: Progressing, reason: NotProgrammed, message: "'it is accepted, and not programmed yet'"}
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
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: ciliumloadbalancerippool.cilium.io}
spec:
  group: cilium.io
  kind: CiliumLoadBalancerIPPool
  cases:
    - {when: spec.disabled, health: Suspended, reason: Disabled, message: "'it gives out no new addresses'"}
    - condition: cilium.io/PoolConflict=False
      when: "!status.conditions.exists(c, c.type == 'cilium.io/PoolConflict' && c.?observedGeneration.orValue(metadata.generation) < metadata.generation)"
      health: Healthy
      reason: NoConflict
      message: "'it overlaps no other pool'"
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: dnssdserviceinstance.proclaim.dogmatiq.io}
spec:
  group: proclaim.dogmatiq.io
  kind: DNSSDServiceInstance
  cases:
    - {condition: Adopted=False, health: Degraded}
    - {condition: Advertised=False, health: Degraded}
    - {condition: Discoverable=False, health: Progressing}
    - {condition: Discoverable=True, health: Healthy}
