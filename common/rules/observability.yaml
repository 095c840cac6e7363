# Monitoring and dashboards.
# Where no case matches, conventions decide.
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: grafana.grafana.integreatly.org}
spec:
  group: grafana.integreatly.org
  kind: Grafana
  cases:
    - {when: status.stageStatus == 'failed', health: Degraded, reason: StageFailed, message: "'stage ' + status.stage + ' failed: ' + status.?lastMessage.orValue('')"}
    - {when: status.stage == 'complete' && status.stageStatus == 'success', health: Healthy, reason: Complete, message: "'every stage is done'"}
    - {when: has(status.stage), health: Progressing, reason: Reconciling, message: "'it is at stage ' + status.stage"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: grafanadashboard.grafana.integreatly.org}
spec:
  group: grafana.integreatly.org
  kind: GrafanaDashboard
  cases:
    - {when: status.NoMatchingInstances, health: Degraded, reason: NoMatchingInstances, message: "'no Grafana matches its selector'"}
    # Before there were conditions, a hash told that it had been applied.
    - {when: "!has(status.conditions) && status.lastMessage != ''", health: Degraded, reason: ApplyFailed, message: status.lastMessage}
    - {when: "!has(status.conditions) && status.hash != ''", health: Healthy, reason: Applied, message: "'it has been applied'"}
    - {when: "!has(status.conditions)", health: Progressing, reason: NoStatus, message: "'it has not been applied yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: grafanadatasource.grafana.integreatly.org}
spec:
  group: grafana.integreatly.org
  kind: GrafanaDatasource
  cases:
    - {when: status.NoMatchingInstances, health: Degraded, reason: NoMatchingInstances, message: "'no Grafana matches its selector'"}
    # Before there were conditions, a hash told that it had been applied.
    - {when: "!has(status.conditions) && status.lastMessage != ''", health: Degraded, reason: ApplyFailed, message: status.lastMessage}
    - {when: "!has(status.conditions) && status.hash != ''", health: Healthy, reason: Applied, message: "'it has been applied'"}
    - {when: "!has(status.conditions)", health: Progressing, reason: NoStatus, message: "'it has not been applied yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: grafanafolder.grafana.integreatly.org}
spec:
  group: grafana.integreatly.org
  kind: GrafanaFolder
  cases:
    - {when: status.NoMatchingInstances, health: Degraded, reason: NoMatchingInstances, message: "'no Grafana matches its selector'"}
    # Before there were conditions, a hash told that it had been applied.
    - {when: "!has(status.conditions) && status.lastMessage != ''", health: Degraded, reason: ApplyFailed, message: status.lastMessage}
    - {when: "!has(status.conditions) && status.hash != ''", health: Healthy, reason: Applied, message: "'it has been applied'"}
    - {when: "!has(status.conditions)", health: Progressing, reason: NoStatus, message: "'it has not been applied yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: prometheus.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  kind: Prometheus
  cases:
    - {condition: Reconciled=False, health: Degraded}
    - {condition: Available=False, health: Degraded}
    - when: status.conditions.exists(c, c.type == 'Available' && c.status == 'Degraded')
      health: Progressing
      reason: SomePodsNotReady
      available: true
      message: string(status.availableReplicas) + ' of ' + string(status.replicas) + ' pods are available'
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: prometheusagent.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  kind: PrometheusAgent
  cases:
    - {condition: Reconciled=False, health: Degraded}
    - {condition: Available=False, health: Degraded}
    - when: status.conditions.exists(c, c.type == 'Available' && c.status == 'Degraded')
      health: Progressing
      reason: SomePodsNotReady
      available: true
      message: string(status.availableReplicas) + ' of ' + string(status.replicas) + ' pods are available'
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: alertmanager.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  kind: Alertmanager
  cases:
    - {condition: Reconciled=False, health: Degraded}
    - {condition: Available=False, health: Degraded}
    - when: status.conditions.exists(c, c.type == 'Available' && c.status == 'Degraded')
      health: Progressing
      reason: SomePodsNotReady
      available: true
      message: string(status.availableReplicas) + ' of ' + string(status.replicas) + ' pods are available'
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: thanosruler.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  kind: ThanosRuler
  cases:
    - {condition: Reconciled=False, health: Degraded}
    - {condition: Available=False, health: Degraded}
    - when: status.conditions.exists(c, c.type == 'Available' && c.status == 'Degraded')
      health: Progressing
      reason: SomePodsNotReady
      available: true
      message: string(status.availableReplicas) + ' of ' + string(status.replicas) + ' pods are available'
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: opentelemetrycollector.opentelemetry.io}
spec:
  group: opentelemetry.io
  kind: OpenTelemetryCollector
  cases:
    - {when: spec.mode == 'sidecar' && has(status.version), health: Healthy, reason: Sidecar, message: "'it runs in the pods of others'"}
    - when: >-
        status.scale.statusReplicas.split('/')[0] == status.scale.statusReplicas.split('/')[1] &&
        (spec.?mode.orValue('') == 'daemonset' || int(status.scale.statusReplicas.split('/')[0]) >= spec.?replicas.orValue(1))
      health: Healthy
      reason: Ready
      message: status.scale.statusReplicas + ' pods are ready'
    - {when: "status.scale.statusReplicas.startsWith('0/')", health: Degraded, transient: true, reason: NoPodReady, message: "status.scale.statusReplicas + ' pods are ready'"}
    - {when: has(status.scale.statusReplicas), health: Progressing, reason: WaitingForPods, available: true, message: "status.scale.statusReplicas + ' pods are ready'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: healthcheck.kuberhealthy.github.io}
spec:
  group: kuberhealthy.github.io
  kind: HealthCheck
  cases:
    - {when: size(status.errors) > 0, health: Degraded, reason: CheckFailed, message: "status.errors.join('; ')"}
    - {when: "status.?lastRunUnix.orValue(0) == 0", health: Progressing, reason: NeverRun, message: "'it has never run'"}
    # A run that is under way has given neither a pass nor an error.
    - {when: "!status.?ok.orValue(false)", health: Degraded, transient: true, reason: CheckFailed, message: "'its last run has not passed'"}
    - when: >-
        now > timestamp(status.lastRunUnix) + duration(spec.?runInterval.orValue('10m'))
        + duration(spec.?timeout.orValue('5m')) + duration('1m')
      health: Unknown
      reason: ResultTooOld
      message: "'it last ran at ' + string(timestamp(status.lastRunUnix)) + ', and a later run is overdue'"
    - {when: status.ok, health: Healthy, reason: Passed, message: "'its last run passed'"}
