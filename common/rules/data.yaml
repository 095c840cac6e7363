# Databases, brokers and storage.
# Where no case matches, conventions decide.
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: cephcluster.ceph.rook.io}
spec:
  group: ceph.rook.io
  kind: CephCluster
  cases:
    - {when: status.ceph.health == 'HEALTH_ERR', health: Degraded, reason: CephError, message: "'Ceph reports HEALTH_ERR'"}
    - {when: status.ceph.health == 'HEALTH_WARN', health: Degraded, reason: CephWarning, available: true, message: "'Ceph reports HEALTH_WARN'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: elasticsearch.elasticsearch.k8s.elastic.co}
spec:
  group: elasticsearch.k8s.elastic.co
  kind: Elasticsearch
  cases:
    - when: status.health == 'green' && spec.nodeSets.exists(s, s.count > status.availableNodes)
      health: Progressing
      reason: WaitingForNodes
      available: true
      message: "'only ' + string(status.availableNodes) + ' nodes are available'"
    - {when: status.health == 'yellow' && status.phase == 'Ready', health: Progressing, reason: Yellow, available: true, message: "'some replica shards are not assigned'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: tenant.minio.min.io}
spec:
  group: minio.min.io
  kind: Tenant
  cases:
    - {when: status.healthStatus == 'red', health: Degraded, reason: NoQuorum, message: status.healthMessage}
    # The operator words what it refuses to do as sentences.
    - {when: "status.currentState.matches('(?i) not |^another |^different ')", health: Degraded, reason: Refused, message: status.currentState}
    - {when: "!has(status.currentState)", health: Progressing, reason: NoStatus, message: "'its operator has not looked at it yet'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: cluster.postgresql.cnpg.io}
spec:
  group: postgresql.cnpg.io
  kind: Cluster
  cases:
    - {when: "metadata.annotations['cnpg.io/reconciliationLoop'] == 'disabled'", health: Suspended, reason: ReconciliationDisabled, message: "'its operator leaves it alone'"}
    - {condition: ContinuousArchiving=False, when: status.phase == 'Cluster in healthy state', health: Degraded, available: true}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: postgresql.acid.zalan.do}
spec:
  group: acid.zalan.do
  kind: postgresql
  cases:
    - {when: "status.PostgresClusterStatus == 'Running'", health: Healthy, reason: Running, message: "'it is running'"}
    - {when: "status.PostgresClusterStatus in ['Creating', 'Updating']", health: Progressing, reason: Updating, message: "'it is ' + status.PostgresClusterStatus"}
    - {when: has(status.PostgresClusterStatus), health: Degraded, reason: Failed, message: "'it is ' + status.PostgresClusterStatus"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: kafkaconnector.kafka.strimzi.io}
spec:
  group: kafka.strimzi.io
  kind: KafkaConnector
  cases:
    - {when: "status.connectorStatus.connector.state == 'FAILED' || status.connectorStatus.tasks.exists(t, t.state == 'FAILED')", health: Degraded, reason: TaskFailed, message: "'the connector or one of its tasks has failed'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: rabbitmqcluster.rabbitmq.com}
spec:
  group: rabbitmq.com
  kind: RabbitmqCluster
  cases:
    - {condition: ReconcileSuccess=False, health: Degraded}
    - {condition: AllReplicasReady=False, when: "status.conditions.exists(c, c.type == 'ClusterAvailable' && c.status == 'True')", health: Progressing, available: true}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: datavolume.cdi.kubevirt.io}
spec:
  group: cdi.kubevirt.io
  kind: DataVolume
  cases:
    - {condition: Running=False, when: "status.conditions.exists(c, c.type == 'Running' && c.reason == 'Error')", health: Degraded}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: flinkdeployment.flink.apache.org}
spec:
  group: flink.apache.org
  kind: FlinkDeployment
  cases:
    - {when: "status.jobManagerDeploymentStatus in ['ERROR', 'MISSING'] && status.lifecycleState != 'SUSPENDED'", health: Degraded, transient: true, reason: NoJobManager, message: status.error}
    - {when: "status.jobManagerDeploymentStatus in ['DEPLOYING', 'DEPLOYED_NOT_READY'] && !has(status.error)", health: Progressing, reason: Deploying, message: "'its job manager is starting'"}
    - {when: "status.jobManagerDeploymentStatus == 'READY' && !has(status.lifecycleState) && !has(status.jobStatus.state) && !has(status.error)", health: Healthy, reason: Ready, message: "'its job manager is ready'"}
