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
    - when: status.health == 'green' && spec.nodeSets.map(s, s.?count.orValue(0)).sum() > status.?availableNodes.orValue(0)
      health: Progressing
      reason: WaitingForNodes
      available: true
      message: string(status.?availableNodes.orValue(0)) + ' of ' + string(spec.nodeSets.map(s, s.?count.orValue(0)).sum()) + ' nodes are available'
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
    - {when: status.healthStatus == 'yellow', health: Degraded, reason: ReducedResilience, available: true, message: status.healthMessage}
    - {when: status.currentState == 'Initialized', health: Healthy, reason: Initialized, message: "'it is set up'"}
    # Any other state is a sentence: the step under way, or the error that stopped it. One that lasts is a fault.
    - {when: "status.currentState != '' && !status.currentState.matches('^[A-Za-z]+ing( |$)')", health: Degraded, transient: true, reason: NotInitialized, message: status.currentState}
    - {health: Progressing, reason: Initializing, message: "status.?currentState.orValue('its operator has not looked at it yet')"}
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
    # A job that is suspended has no job manager.
    - {when: "status.lifecycleState == 'SUSPENDED' || status.jobStatus.state == 'SUSPENDED'", health: Suspended, reason: Suspended, message: "'its job is suspended'"}
    - {when: "status.jobManagerDeploymentStatus in ['ERROR', 'MISSING']", health: Degraded, transient: true, reason: NoJobManager, message: status.error}
    - {when: "status.jobManagerDeploymentStatus in ['DEPLOYING', 'DEPLOYED_NOT_READY'] && !has(status.error)", health: Progressing, reason: Deploying, message: "'its job manager is starting'"}
    - {when: "status.jobManagerDeploymentStatus == 'READY' && !has(status.lifecycleState) && !has(status.jobStatus.state) && !has(status.error)", health: Healthy, reason: Ready, message: "'its job manager is ready'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: kafkanodepool.kafka.strimzi.io}
spec:
  group: kafka.strimzi.io
  kind: KafkaNodePool
  cases:
    # A pool counts its nodes, and only its Kafka says whether they are ready.
    - when: status.replicas == spec.replicas && size(status.?conditions.orValue([]).filter(c, c.type != 'Warning')) == 0
      health: Healthy
      reason: Assigned
      message: "'its ' + string(status.replicas) + ' nodes are assigned, and its Kafka tells whether they are ready'"
    - when: status.replicas != spec.replicas && size(status.?conditions.orValue([]).filter(c, c.type != 'Warning')) == 0
      health: Progressing
      reason: Scaling
      message: "'it has ' + string(status.replicas) + ' nodes and wants ' + string(spec.replicas)"
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: volume.longhorn.io}
spec:
  group: longhorn.io
  kind: Volume
  cases:
    - {when: status.robustness == 'faulted', health: Degraded, reason: Faulted, message: "'no replica is usable'"}
    - {when: status.robustness == 'degraded', health: Degraded, transient: true, reason: ReplicasLacking, available: true, message: "'it has fewer good replicas than it asks for'"}
    - {condition: Scheduled=False, health: Degraded}
    - {when: status.state == 'attached' && status.robustness == 'healthy', health: Healthy, reason: Attached, message: "'it is attached, with all its replicas'"}
    # Longhorn knows the robustness only of a volume that is in use.
    - {when: "status.state == 'detached' && spec.?nodeID.orValue('') == ''", health: Healthy, reason: Detached, message: "'no workload uses it'"}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: sparkapplication.sparkoperator.k8s.io}
spec:
  group: sparkoperator.k8s.io
  kind: SparkApplication
  cases:
    # An executor that was replaced stays listed as failed.
    - {when: "status.applicationState.state == 'COMPLETED'", health: Healthy, reason: Completed, message: "'it has run to its end'"}
    - when: status.applicationState.state == 'RUNNING' && status.executorState.exists(e, status.executorState[e] == 'RUNNING')
      health: Healthy
      reason: Running
      message: "'its driver and executors run'"
