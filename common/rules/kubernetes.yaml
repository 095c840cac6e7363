# Kubernetes' own kinds, but for those that run pods.
# Where no case matches, conventions decide.
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: cronjob.batch}
spec:
  group: batch
  kind: CronJob
  cases:
    # Charts ship suspended CronJobs to be run by hand. Like a Deployment at zero, nothing is owed.
    - {when: spec.suspend, health: Healthy, reason: Suspended, message: "'it is suspended, so no run is due'"}
    - when: >-
        !has(status.active) && timestamp(status.lastSuccessfulTime) < timestamp(status.lastScheduleTime)
      health: Degraded
      reason: LastRunFailed
      message: "'the run of ' + status.lastScheduleTime + ' did not succeed'"
    - when: "!has(status.active) && has(status.lastScheduleTime) && !has(status.lastSuccessfulTime)"
      health: Degraded
      reason: LastRunFailed
      message: "'no run has succeeded'"
    # The reason `Running` has the hub remember a failure through the next run.
    - {when: "has(status.active) && !has(status.lastSuccessfulTime)", health: Progressing, reason: Running, available: true, message: "'a run is under way, and none has succeeded yet'"}
    - {when: has(status.active), health: Healthy, reason: Running, message: "'a run is under way'"}
    - {when: has(spec.schedule), health: Healthy, reason: Scheduled, message: "'it runs at ' + spec.schedule"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: service}
spec:
  kind: Service
  cases:
    - when: >-
        spec.?type.orValue('') == 'LoadBalancer'
        && !status.?loadBalancer.?ingress.orValue([]).exists(i, i.?ip.orValue('') + i.?hostname.orValue('') != '')
      health: Progressing
      reason: NoLoadBalancer
      message: >-
        (['no load balancer has been given to it']
        + status.?conditions.orValue([]).filter(c, c.status == 'False' && has(c.message)).map(c, c.message)).join(': ')
    - {health: Healthy, reason: Exists, message: "'it needs nothing more'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: ingress.networking.k8s.io}
spec:
  group: networking.k8s.io
  kind: Ingress
  cases:
    - {when: "status.loadBalancer.ingress.exists(i, i.?ip.orValue('') + i.?hostname.orValue('') != '')", health: Healthy, reason: HasAddress, message: "'it has an address'"}
    - {health: Progressing, reason: NoAddress, message: "'no ingress controller has given it an address'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: persistentvolumeclaim}
spec:
  kind: PersistentVolumeClaim
  cases:
    - {condition: ControllerResizeError=True, health: Degraded, available: true}
    - {condition: NodeResizeError=True, health: Degraded, available: true}
    - {condition: ModifyVolumeError=True, health: Degraded, available: true}
    - {condition: Resizing=True, health: Progressing, reason: Resizing, available: true}
    - {condition: FileSystemResizePending=True, health: Progressing, reason: Resizing, available: true}
    # Once a volume is due, the scheduler or the volume controller says so in one of these annotations.
    - when: >-
        status.phase == 'Pending' && spec.storageClassName != '' && !has(spec.volumeName)
        && !metadata.annotations[?'volume.kubernetes.io/selected-node'].hasValue()
        && !metadata.annotations[?'volume.kubernetes.io/storage-provisioner'].hasValue()
        && !metadata.annotations[?'volume.beta.kubernetes.io/storage-provisioner'].hasValue()
      health: Healthy
      reason: WaitForFirstConsumer
      message: "'no volume of class ' + spec.storageClassName + ' has been asked for yet'"
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: persistentvolume}
spec:
  kind: PersistentVolume
  cases:
    - {when: status.phase == 'Released', health: Suspended, reason: Released, message: "'its claim is gone'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: poddisruptionbudget.policy}
spec:
  group: policy
  kind: PodDisruptionBudget
  cases:
    - condition: DisruptionAllowed=False
      when: status.conditions.exists(c, c.reason == 'SyncFailed')
      health: Degraded
      reason: SyncFailed
    # A budget that is met and has nothing to spare is as it was written.
    - when: status.?currentHealthy.orValue(0) < status.desiredHealthy
      health: Degraded
      transient: true
      reason: InsufficientPods
      message: string(status.?currentHealthy.orValue(0)) + ' pods are healthy and it needs ' + string(status.desiredHealthy)
    - {when: has(status.observedGeneration), health: Healthy, reason: BudgetMet, message: "'enough pods are healthy'"}
    - {health: Progressing, reason: NotObserved, message: "'its controller has not looked at it yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: horizontalpodautoscaler.autoscaling}
spec:
  group: autoscaling
  kind: HorizontalPodAutoscaler
  cases:
    - {condition: AbleToScale=False, when: "!status.conditions.exists(c, c.type == 'AbleToScale' && c.?reason.orValue('').startsWith('Backoff'))", health: Degraded}
    - condition: ScalingActive=False
      when: status.conditions.exists(c, c.reason == 'ScalingDisabled')
      health: Healthy
    # Metrics are absent for a while whenever pods are new.
    - condition: ScalingActive=False
      when: status.conditions.exists(c, c.type == 'ScalingActive' && c.reason.matches('^FailedGet.*Metric|^FailedComputeMetrics'))
      health: Degraded
      transient: true
    - {condition: ScalingActive=False, health: Degraded}
    - {condition: ScalingActive=True, health: Healthy}
    - {condition: AbleToScale=True, health: Healthy}
    - {health: Progressing, reason: NotObserved, message: "'it reports no conditions yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: apiservice.apiregistration.k8s.io}
spec:
  group: apiregistration.k8s.io
  kind: APIService
  cases:
    - condition: Available=False
      health: Degraded
      message: >-
        'its API is not served: '
        + status.conditions.filter(c, c.type == 'Available').map(c, c.?message.orValue(c.reason))[0]
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: customresourcedefinition.apiextensions.k8s.io}
spec:
  group: apiextensions.k8s.io
  kind: CustomResourceDefinition
  cases:
    - {condition: Terminating=True, health: Progressing, reason: Terminating}
    - {condition: NamesAccepted=False, health: Degraded}
    - {condition: NonStructuralSchema=True, health: Degraded}
    - {condition: Established=True, health: Healthy, reason: Established}
    - {condition: Established=False, when: "!status.conditions.exists(c, c.?reason.orValue('') == 'Installing')", health: Degraded, reason: NotEstablished}
    - {health: Progressing, reason: Installing, message: "'it is not served yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: namespace}
spec:
  kind: Namespace
  cases:
    - {when: status.phase == 'Terminating', health: Progressing, reason: Terminating, message: "'it is being deleted'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: node}
spec:
  kind: Node
  cases:
    - {condition: Ready=False, health: Degraded}
    - when: status.conditions.exists(c, c.type == 'Ready' && c.status == 'Unknown')
      health: Degraded
      reason: NodeStatusUnknown
      message: "'its kubelet has stopped reporting'"
    - {condition: NetworkUnavailable=True, health: Degraded}
    - {condition: MemoryPressure=True, health: Degraded, available: true}
    - {condition: DiskPressure=True, health: Degraded, available: true}
    - {condition: PIDPressure=True, health: Degraded, available: true}
    - {condition: Ready=True, when: spec.unschedulable, health: Suspended, reason: Cordoned, available: true, message: "'it takes no new pods'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: certificatesigningrequest.certificates.k8s.io}
spec:
  group: certificates.k8s.io
  kind: CertificateSigningRequest
  cases:
    - {condition: Approved=True, when: has(status.certificate), health: Healthy, reason: Issued}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: volumeattachment.storage.k8s.io}
spec:
  group: storage.k8s.io
  kind: VolumeAttachment
  cases:
    - {when: has(status.attachError), health: Degraded, reason: AttachError, message: status.attachError.message}
    - {when: status.attached, health: Healthy, reason: Attached, message: "'it is attached'"}
    - {health: Progressing, reason: Attaching, message: "'it is not attached yet'"}
