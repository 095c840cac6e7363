# Clusters, nodes, virtual machines and autoscalers.
# Where no case matches, conventions decide.
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: machinehealthcheck.cluster.x-k8s.io}
spec:
  group: cluster.x-k8s.io
  kind: MachineHealthCheck
  cases:
    - {condition: RemediationAllowed=False, health: Degraded}
    - when: status.?currentHealthy.orValue(0) < status.expectedMachines
      health: Degraded
      reason: UnhealthyMachines
      message: string(status.?currentHealthy.orValue(0)) + ' of ' + string(status.expectedMachines) + ' machines are healthy'
    - {condition: RemediationAllowed=True, health: Healthy, reason: MachinesHealthy}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: awsmanagedcontrolplane.controlplane.cluster.x-k8s.io}
spec:
  group: controlplane.cluster.x-k8s.io
  kind: AWSManagedControlPlane
  cases:
    - condition: Ready=False
      when: "!has(status.failureMessage) && !status.conditions.exists(c, c.?severity.orValue('') in ['Error', 'Warning'])"
      health: Progressing
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: nodeclaim.karpenter.sh}
spec:
  group: karpenter.sh
  kind: NodeClaim
  cases:
    - {condition: Disrupting=True, health: Suspended}
    - {when: "!status.conditions.exists(c, c.type == 'Ready' || c.status == 'False')", health: Progressing, reason: Launching, message: "'its node is not ready yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: machineconfigpool.machineconfiguration.openshift.io}
spec:
  group: machineconfiguration.openshift.io
  kind: MachineConfigPool
  cases:
    - {condition: Updated=True, when: "status.degradedMachineCount == 0 && !status.conditions.exists(c, c.type.endsWith('Degraded') && c.status == 'True')", health: Healthy, reason: Updated}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: scaledobject.keda.sh}
spec:
  group: keda.sh
  kind: ScaledObject
  cases:
    - {condition: Paused=True, health: Suspended}
    - {condition: Fallback=True, health: Degraded}
    # A gap in metrics often closes by itself.
    - {condition: HPAActive=False, when: "status.conditions.exists(c, c.type == 'HPAActive' && c.reason.contains('Metric'))", health: Degraded, transient: true}
    - when: status.conditions.exists(c, c.type == 'Ready' && c.reason.matches('TriggerError|Metric|ScalingDegraded'))
      health: Degraded
      transient: true
      reason: TriggerError
      message: status.conditions.filter(c, c.type == 'Ready')[0].message
    - when: status.health.exists(t, status.health[t].status == 'Failing') && !status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
      health: Degraded
      transient: true
      reason: TriggerError
      message: "'no metrics come from ' + status.health.filter(t, status.health[t].status == 'Failing').join(', ')"
    - {when: "!status.conditions.exists(c, c.type == 'Ready')", health: Progressing, reason: NotReady, message: "'its triggers have not been checked yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: scaledjob.keda.sh}
spec:
  group: keda.sh
  kind: ScaledJob
  cases:
    - {condition: Paused=True, health: Suspended}
    # A gap in metrics often closes by itself.
    - when: status.conditions.exists(c, c.type == 'Ready' && c.reason.endsWith('TriggerError'))
      health: Degraded
      transient: true
      reason: TriggerError
      message: status.conditions.filter(c, c.type == 'Ready')[0].message
    - {when: "!status.conditions.exists(c, c.type == 'Ready')", health: Progressing, reason: NotReady, message: "'its triggers have not been checked yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: verticalpodautoscaler.autoscaling.k8s.io}
spec:
  group: autoscaling.k8s.io
  kind: VerticalPodAutoscaler
  cases:
    - {condition: ConfigUnsupported=True, health: Degraded}
    - {condition: NoPodsMatched=True, health: Degraded, transient: true}
    - {condition: RecommendationProvided=True, health: Healthy, reason: RecommendationProvided}
    - {health: Progressing, reason: NoRecommendation, message: "'it has no recommendation yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: virtualmachine.kubevirt.io}
spec:
  group: kubevirt.io
  kind: VirtualMachine
  cases:
    - {when: "!has(status.printableStatus) && !has(status.conditions)", health: Progressing, reason: NoStatus, message: "'its controller has not started it'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: machinepool.cluster.x-k8s.io}
spec:
  group: cluster.x-k8s.io
  kind: MachinePool
  cases:
    # An autoscaled pool is scaling much of the time, and says itself whether that leaves it ready.
    - condition: Ready=True
      when: status.phase.startsWith('Scaling') && status.readyReplicas > 0 && !has(status.failureMessage)
      health: Healthy
      reason: Scaling
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: gameserver.game.kruise.io}
spec:
  group: game.kruise.io
  kind: GameServer
  cases:
    - when: status.currentState == 'Ready' && status.podStatus.conditions.exists(c, c.type.endsWith('Ready') && c.status == 'False')
      health: Degraded
      transient: true
      reason: PodNotReady
      message: "'its pod is not ready'"
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: gameserverset.game.kruise.io}
spec:
  group: game.kruise.io
  kind: GameServerSet
  cases:
    - {when: spec.updateStrategy.rollingUpdate.paused, health: Suspended, reason: Paused, message: "'its update is paused'"}
    - when: status.updatedReplicas < spec.replicas && status.updatedReplicas >= spec.replicas - spec.updateStrategy.rollingUpdate.partition
      health: Suspended
      reason: HeldAtPartition
      message: "'its update has reached its partition'"
