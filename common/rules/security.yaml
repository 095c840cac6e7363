# Certificates, secrets and policies.
# Where no case matches, conventions decide.
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: certificate.cert-manager.io}
spec:
  group: cert-manager.io
  kind: Certificate
  cases:
    - condition: Issuing=True
      when: status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      health: Progressing
      available: true
    - {condition: Issuing=True, health: Progressing}
    - condition: Issuing=False
      when: status.conditions.exists(c, c.type == 'Issuing' && c.reason == 'Failed') && status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      health: Degraded
      reason: RenewalFailed
      available: true
    - {condition: Ready=False, health: Degraded}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: policy.policy.open-cluster-management.io}
spec:
  group: policy.open-cluster-management.io
  kind: Policy
  cases:
    - {when: spec.disabled, health: Healthy, reason: Disabled, message: "'it is disabled, so it asks for nothing'"}
    - when: has(status.placement) && !has(status.compliant) && !has(status.status)
      health: Healthy
      reason: NoClusters
      message: "'its placement selects no cluster'"
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: configurationpolicy.policy.open-cluster-management.io}
spec:
  group: policy.open-cluster-management.io
  kind: ConfigurationPolicy
  cases:
    - {when: status.lastEvaluatedGeneration < metadata.generation, health: Progressing, reason: NotObserved, message: "'the latest change has not been evaluated'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: operatorpolicy.policy.open-cluster-management.io}
spec:
  group: policy.open-cluster-management.io
  kind: OperatorPolicy
  cases:
    - {when: "!status.conditions.exists(c, c.type == 'Compliant')", health: Progressing, reason: NotObserved, message: "'it has not been evaluated whole'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: constrainttemplate.templates.gatekeeper.sh}
spec:
  group: templates.gatekeeper.sh
  kind: ConstraintTemplate
  cases:
    - when: >-
        status.created && status.?byPod.orValue([]).all(p,
        size(p.?errors.orValue([])) == 0 && p.?observedGeneration.orValue(0) >= metadata.?generation.orValue(0))
      health: Healthy
      reason: Created
      message: "'its policy compiles, and its CRD exists'"
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: externalsecret.external-secrets.io}
spec:
  group: external-secrets.io
  kind: ExternalSecret
  cases:
    # The version that was synced begins with its generation. A secret that is made only once is never synced again.
    - condition: Ready=True
      when: >-
        status.syncedResourceVersion.matches('^[0-9]{1,18}-') && int(status.syncedResourceVersion.split('-')[0]) < metadata.generation
        && spec.?refreshPolicy.orValue('') != 'CreatedOnce'
        && (spec.?refreshPolicy.orValue('') == 'OnChange' || !spec.?refreshInterval.orValue('1h').matches('^(0[hms]?)+$'))
      health: Progressing
      reason: NotObserved
      available: true
      message: "'generation ' + string(metadata.generation) + ' has not been synced'"
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: sealedsecret.bitnami.com}
spec:
  group: bitnami.com
  kind: SealedSecret
  cases:
    # Unsealing is all that there is to do.
    - {condition: Synced=True, health: Healthy, reason: Synced, message: "'it is unsealed'"}
