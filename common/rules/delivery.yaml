# Rollouts, workflows, GitOps and operator lifecycles.
# Where no case matches, conventions decide.
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: rollout.argoproj.io}
spec:
  group: argoproj.io
  kind: Rollout
  cases:
    - {condition: InvalidSpec=True, health: Degraded}
    - {condition: Progressing=False, health: Degraded}
    - {when: spec.paused, health: Suspended, reason: Paused, message: "'spec.paused is true'"}
    - {when: size(status.pauseConditions) > 0, health: Suspended, reason: Paused, message: "'it waits at ' + status.pauseConditions[0].reason"}
    - when: metadata.annotations['rollout.argoproj.io/workload-generation'] != status.workloadObservedGeneration
      health: Progressing
      reason: NotObserved
      message: "'its controller has not seen the latest change of its workload'"
    # Before there was a phase, only counts told.
    - when: >-
        !has(status.phase) && has(status.currentPodHash)
        && (status.?updatedReplicas.orValue(0) < spec.?replicas.orValue(1) || status.?availableReplicas.orValue(0) < status.updatedReplicas)
      health: Progressing
      reason: Updating
      message: string(status.?updatedReplicas.orValue(0)) + ' replicas are updated and ' + string(status.?availableReplicas.orValue(0)) + ' available'
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: applicationset.argoproj.io}
spec:
  group: argoproj.io
  kind: ApplicationSet
  cases:
    - {condition: ErrorOccurred=True, health: Degraded}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: application.argoproj.io}
spec:
  group: argoproj.io
  kind: Application
  cases:
    - {when: status.health.status == 'Missing', health: Missing, reason: ResourcesMissing, message: "'some of its resources do not exist'"}
    - {when: "status.operationState.phase in ['Failed', 'Error'] && status.sync.status != 'Synced'", health: Degraded, reason: SyncFailed, message: status.operationState.message}
    # Argo CD has weighed its resources already, and a sync that once failed has been made good.
    - when: >-
        status.health.status == 'Healthy' && status.sync.status == 'Synced' && status.?operationState.?phase.orValue('') != 'Running'
        && !status.?conditions.orValue([]).exists(c, c.type.endsWith('Error'))
      health: Healthy
      reason: Healthy
      message: "'it is synced and healthy'"
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: advancedcronjob.apps.kruise.io}
spec:
  group: apps.kruise.io
  kind: AdvancedCronJob
  cases:
    - {when: spec.paused, health: Suspended, reason: Paused, message: "'it starts no runs'"}
    # The fields of a schedule that are `*` give the longest that it can wait. Each bound has some slack.
    - when: >-
        now - timestamp(has(status.lastScheduleTime) ? status.lastScheduleTime : metadata.creationTimestamp) > duration(
        spec.schedule.matches(r'^\S+( +[*?]){4}$|^@hourly') ? '70m'
        : spec.schedule.matches(r'^\S+ +\S+( +[*?]){3}$|^@daily|^@midnight') ? '26h'
        : spec.schedule.matches(r'^\S+ +\S+( +[*?]){2} +\S+$|^@weekly') ? '170h'
        : spec.schedule.matches(r'^(\S+ +){3}[*?] +\S+$|^@monthly') ? '1490h' : '35100h')
      health: Degraded
      reason: MissedSchedule
      message: "'it should run at ' + spec.schedule + ', and no run has begun since ' + (has(status.lastScheduleTime) ? status.lastScheduleTime : 'it was made')"
    - {when: size(status.active) > 0, health: Progressing, reason: Running, available: true, message: "'a run is under way'"}
    - {when: has(status.type), health: Healthy, reason: Scheduled, message: "'it runs at ' + spec.schedule + ', and only its jobs tell how runs end'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: sidecarset.apps.kruise.io}
spec:
  group: apps.kruise.io
  kind: SidecarSet
  cases:
    - {when: status.matchedPods == 0, health: Healthy, reason: NoPods, message: "'it matches no pod'"}
    - when: status.?updatedReadyPods.orValue(0) >= status.matchedPods
      health: Healthy
      reason: Settled
      message: string(status.matchedPods) + ' pods have the current sidecars'
    - when: has(status.matchedPods)
      health: Progressing
      reason: Updating
      message: string(status.?updatedReadyPods.orValue(0)) + ' of ' + string(status.matchedPods) + ' pods are updated and ready'
    - {when: has(status.observedGeneration), health: Healthy, reason: NoPods, message: "'it matches no pod'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: rollout.rollouts.kruise.io}
spec:
  group: rollouts.kruise.io
  kind: Rollout
  cases:
    - {condition: Succeeded=False, when: status.phase == 'Healthy', health: Degraded, reason: RolledBack}
    - when: status.phase == 'Progressing' && (status.canaryStatus.currentStepState == 'StepPaused' || status.blueGreenStatus.currentStepState == 'StepPaused')
      health: Suspended
      reason: StepPaused
      message: status.message
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: deploymentconfig.apps.openshift.io}
spec:
  group: apps.openshift.io
  kind: DeploymentConfig
  cases:
    - {condition: Progressing=False, health: Degraded}
    - {when: spec.replicas == 0 && status.replicas == 0, health: Healthy, reason: Settled, message: "'it is scaled to zero'"}
    - {condition: Available=False, when: "status.?availableReplicas.orValue(0) == 0 && !spec.?paused.orValue(false)", health: Degraded, transient: true, reason: NoPodAvailable}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: canary.flagger.app}
spec:
  group: flagger.app
  kind: Canary
  cases:
    - {when: "status.phase in ['Waiting', 'WaitingPromotion']", health: Suspended, reason: WaitingForApproval, message: "'a gate holds it'"}
    - {condition: Promoted=True, when: status.phase == 'Initialized', health: Healthy}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: helmrepository.source.toolkit.fluxcd.io}
spec:
  group: source.toolkit.fluxcd.io
  kind: HelmRepository
  cases:
    - {when: spec.type == 'oci' && !has(status.conditions), health: Healthy, reason: Exists, message: "'an OCI repository is not reconciled'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: subscription.operators.coreos.com}
spec:
  group: operators.coreos.com
  kind: Subscription
  cases:
    - {condition: InstallPlanFailed=True, health: Degraded}
    - {condition: ResolutionFailed=True, health: Degraded}
    - {condition: CatalogSourcesUnhealthy=True, health: Degraded}
    - {condition: BundleUnpackFailed=True, health: Degraded}
    # `AtLatestKnown` says only that the catalog has nothing newer, even while the install is under way.
    - when: status.state == 'AtLatestKnown' && (status.?installedCSV.orValue('') == '' || status.installedCSV != status.currentCSV)
      health: Progressing
      reason: Installing
      message: status.?currentCSV.orValue('its operator') + ' is not installed yet'
    # Old install plans are collected, so a missing one is no fault once its version is installed.
    - when: >-
        status.state == 'AtLatestKnown' && !status.?conditions.orValue([]).exists(c,
        c.status == 'True' && c.type != 'InstallPlanMissing' && !c.type.endsWith('Deprecated'))
      health: Healthy
      reason: AtLatestKnown
      message: status.installedCSV + ' is installed, and its ClusterServiceVersion tells whether it runs'
    # With manual approval, staying on the installed version is what was asked for.
    - condition: InstallPlanPending=True
      when: spec.installPlanApproval == 'Manual' && has(status.installedCSV) && status.conditions.exists(c, c.reason == 'RequiresApproval')
      health: Healthy
      message: status.installedCSV + ' is installed, and ' + status.currentCSV + ' awaits approval'
    - {when: "!has(status.state)", health: Progressing, reason: Resolving, message: "'no version has been chosen yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: catalogsource.operators.coreos.com}
spec:
  group: operators.coreos.com
  kind: CatalogSource
  cases:
    - {when: status.connectionState.lastObservedState == 'READY', health: Healthy, reason: Ready, message: "'its registry answers'"}
    - {when: status.connectionState.lastObservedState == 'TRANSIENT_FAILURE', health: Degraded, transient: true, reason: Unreachable, message: "'its registry does not answer'"}
    - {when: has(status.connectionState.lastObservedState), health: Progressing, reason: Connecting, message: "'its registry is being called'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: provider.pkg.crossplane.io}
spec:
  group: pkg.crossplane.io
  kind: Provider
  cases:
    - {condition: Healthy=False, health: Degraded}
    - {condition: Installed=True, when: "!status.conditions.exists(c, c.type == 'Healthy')", health: Progressing, reason: Installing, message: "'it is installed, and not running yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: configuration.pkg.crossplane.io}
spec:
  group: pkg.crossplane.io
  kind: Configuration
  cases:
    - {condition: Healthy=False, health: Degraded}
    - {condition: Installed=True, when: "!status.conditions.exists(c, c.type == 'Healthy')", health: Progressing, reason: Installing, message: "'it is installed, and not running yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: function.pkg.crossplane.io}
spec:
  group: pkg.crossplane.io
  kind: Function
  cases:
    - {condition: Healthy=False, health: Degraded}
    - {condition: Installed=True, when: "!status.conditions.exists(c, c.type == 'Healthy')", health: Progressing, reason: Installing, message: "'it is installed, and not running yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: knativeserving.operator.knative.dev}
spec:
  group: operator.knative.dev
  kind: KnativeServing
  cases:
    # The operator says NotReady for as long as its Deployments start.
    - {condition: Ready=False, when: "!status.conditions.exists(c, c.?reason.orValue('') == 'Error')", health: Progressing}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: knativeeventing.operator.knative.dev}
spec:
  group: operator.knative.dev
  kind: KnativeEventing
  cases:
    # The operator says NotReady for as long as its Deployments start.
    - {condition: Ready=False, when: "!status.conditions.exists(c, c.?reason.orValue('') == 'Error')", health: Progressing}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: pipelinerun.tekton.dev}
spec:
  group: tekton.dev
  kind: PipelineRun
  cases:
    - {condition: Succeeded=False, health: Degraded}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: taskrun.tekton.dev}
spec:
  group: tekton.dev
  kind: TaskRun
  cases:
    - {condition: Succeeded=False, health: Degraded}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: helmrelease.helm.toolkit.fluxcd.io}
spec:
  group: helm.toolkit.fluxcd.io
  kind: HelmRelease
  cases:
    # Its counts of failures outlast the retry that succeeded.
    - condition: Ready=True
      when: >-
        status.?failures.orValue(0) + status.?installFailures.orValue(0) + status.?upgradeFailures.orValue(0) > 0
        && !spec.?suspend.orValue(false) && !status.conditions.exists(c, c.type in ['Reconciling', 'Stalled'] && c.status == 'True')
      health: Healthy
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: helmchart.helm.cattle.io}
spec:
  group: helm.cattle.io
  kind: HelmChart
  cases:
    - {condition: Failed=True, health: Degraded}
    - condition: Failed=False
      when: status.conditions.exists(c, c.type == 'JobCreated' && c.status == 'True')
      health: Healthy
      reason: JobCreated
      message: "'its job was made, and has not failed'"
    - {health: Progressing, reason: NoJob, message: "'its job has not been made yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: function.openfaas.com}
spec:
  group: openfaas.com
  kind: Function
  cases:
    # `Healthy` asks for a replica, which a function that is scaled to zero has not.
    - condition: Ready=True
      when: status.?replicas.orValue(0) == 0 && status.conditions.exists(c, c.type == 'Healthy' && c.status == 'False')
      health: Suspended
      reason: ScaledToZero
      message: "'it is scaled to zero'"
