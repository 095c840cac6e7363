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
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: advancedcronjob.apps.kruise.io}
spec:
  group: apps.kruise.io
  kind: AdvancedCronJob
  cases:
    - {when: spec.paused, health: Suspended, reason: Paused, message: "'it starts no runs'"}
    - {when: size(status.active) > 0, health: Progressing, reason: Running, available: true, message: "'a run is under way'"}
    - {when: has(status.type), health: Healthy, reason: Scheduled, message: "'it runs at ' + spec.schedule"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: sidecarset.apps.kruise.io}
spec:
  group: apps.kruise.io
  kind: SidecarSet
  cases:
    - when: status.updatedReadyPods >= status.matchedPods
      health: Healthy
      reason: Settled
      message: string(status.matchedPods) + ' pods have the current sidecars'
    - {health: Progressing, reason: Updating, message: "string(status.updatedReadyPods) + ' of ' + string(status.matchedPods) + ' pods are updated and ready'"}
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
    - {when: "!spec.?paused.orValue(false) && status.conditions.exists(c, c.type == 'Progressing' && c.status == 'Unknown')", health: Progressing, reason: Updating, message: "'a rollout is pending'"}
    - {when: spec.replicas == 0 && status.replicas == 0, health: Healthy, reason: Settled, message: "'it is scaled to zero'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: canary.flagger.app}
spec:
  group: flagger.app
  kind: Canary
  cases:
    - {when: "status.phase in ['Waiting', 'WaitingPromotion']", health: Suspended, reason: WaitingForApproval, message: "'a gate holds it'"}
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
    # Old install plans are collected, so a missing one is no fault once its version is installed.
    - when: status.state == 'AtLatestKnown' && status.installedCSV == status.currentCSV
      health: Healthy
      reason: AtLatestKnown
      message: status.installedCSV + ' is installed'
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
    - {condition: Installed=True, when: "!status.conditions.exists(c, c.type == 'Healthy')", health: Progressing, reason: Installing}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: configuration.pkg.crossplane.io}
spec:
  group: pkg.crossplane.io
  kind: Configuration
  cases:
    - {condition: Healthy=False, health: Degraded}
    - {condition: Installed=True, when: "!status.conditions.exists(c, c.type == 'Healthy')", health: Progressing, reason: Installing}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: function.pkg.crossplane.io}
spec:
  group: pkg.crossplane.io
  kind: Function
  cases:
    - {condition: Healthy=False, health: Degraded}
    - {condition: Installed=True, when: "!status.conditions.exists(c, c.type == 'Healthy')", health: Progressing, reason: Installing}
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
