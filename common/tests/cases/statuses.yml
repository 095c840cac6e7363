# A kind, the health that conventions must give it, and its status. The labels are model-labelled.

# Words
- [Stack, Healthy, {status: UPDATE_COMPLETE}]
- [Stack, Degraded, {status: UPDATE_ROLLBACK_COMPLETE}]
- [Stack, Degraded, {status: DELETE_COMPLETE}]
- [Stack, Progressing, {status: CREATE_IN_PROGRESS}]
- [Widget, Degraded, {phase: GaveUp}]
- [Widget, Progressing, {phase: Created}]
- [Widget, Healthy, {phase: Ready, state: Created}]
- [Widget, Healthy, {phase: AlreadyUpToDate}]
- [Widget, Unknown, {phase: EvacuationComplete}]
- [Widget, Unknown, {phase: EvacuationComplete, cache: {state: Ready}}]
- [Widget, Degraded, {conditions: RollbackComplete=True}]
- [Widget, Healthy, {conditions: Ready=True/AlreadyExists}]

# A good sign beside a bad one
- [Widget, Degraded, {conditions: Ready=True/ReconcileFailed}]
- [Widget, Degraded, {conditions: Available=True/Degraded}]
- [Widget, Degraded, {conditions: Ready=True FailedToBecomeReady=True}]
- [Widget, Degraded, {conditions: Ready=True LastBackup=False/BackupFailed}]
- [Widget, Progressing, {conditions: Available=True StorageHealthy=False}]
- [Widget, Healthy, {conditions: Ready=True/NoReconcileErrors}]
- [Widget, Healthy, {conditions: Ready=True/RecoveredFromFailure}]
- [Widget, Degraded, {phase: Ready, failedNodes: 2}]
- [Widget, Degraded, {conditions: Ready=True, consecutiveFailures: 400}]
- [Widget, Degraded, {phase: Ready, failedNamespaces: [a]}]
- [Widget, Healthy, {phase: Ready, failedNodes: 0, errors: [], failureThreshold: 3}]
- [Widget, Degraded, {phase: Running, healthy: false}]
- [Widget, Degraded, {phase: Active, valid: false}]
- [Widget, Progressing, {phase: Active, synced: false}]
- [Widget, Degraded, {phase: Running, degraded: true}]
- [Widget, Degraded, {phase: Running, error: cannot reach the database}]
- [Widget, Healthy, {phase: Ready, upgradeAvailable: false}]

# Resting states
- [Widget, Healthy, {phase: Running, lastError: cannot reach the database}]
- [Widget, Healthy, {conditions: Ready=True, errorMessage: cannot reach the database}]
- [Widget, Healthy, {conditions: Ready=True ConfigWarning=True/InvalidOption}]
- [Widget, Healthy, {phase: Ready, history: [{phase: Failed}]}]
- [Widget, Healthy, {phase: Ready, backup: {enabled: false, ready: false}, ui: {state: Disabled}}]

# Items
- [Widget, Healthy, {nodes: [{node: a, conditions: Ready=True}, {node: b, conditions: Ready=True}]}]
- [Widget, Progressing, {nodes: [{node: a, ready: true}, {node: b, ready: false}]}]
- [Widget, Unknown, {nodes: [{node: a, state: Ready}, {node: b, state: Frobbed}]}]
- [Widget, Degraded, {conditions: {Ready: {status: 'False', reason: Failed}}}]
- [Widget, Progressing, {byPod: [{id: a, enforced: true, observedGeneration: 1}]}]
- [RequiredLabels, Healthy, {totalViolations: 9, byPod: [{id: a, enforced: true, enforcementPointsStatus: [{state: error}]}]}]

# Crossplane, ACK, Config Connector
- [Bucket, Progressing, {conditions: Synced=True/ReconcileSuccess}]
- [Bucket, Healthy, {conditions: Synced=True Ready=True/Available, atProvider: {replication: {status: Disabled}, errorDocument: error.html}}]
- [DBInstance, Healthy, {conditions: ACK.ResourceSynced=True, dbInstanceStatus: available}]
- [DBInstance, Degraded, {conditions: ACK.ResourceSynced=True, dbInstanceStatus: incompatible-parameters}]
- [DBInstance, Progressing, {conditions: ACK.ResourceSynced=False, dbInstanceStatus: creating}]
- [SQLInstance, Healthy, {conditions: Ready=True/UpToDate}]
- [SQLInstance, Progressing, {conditions: Ready=False/DependencyNotReady}]

# Cluster API, Gardener, OpenShift, Open Cluster Management
- [Cluster, Healthy, {phase: Provisioned, failureDomains: {a: {controlPlane: true}}, conditions: Available=True RollingOut=False/NotRollingOut Paused=False/NotPaused Deleting=False/NotDeleting, controlPlane: {desiredReplicas: 3, readyReplicas: 3}}]
- [Cluster, Progressing, {phase: Provisioned, conditions: Available=True, workers: {desiredReplicas: 5, replicas: 3, readyReplicas: 3}}]
- [Cluster, Healthy, {conditions: Available=True, deprecated: {v1beta1: {conditions: Ready=False/Failed}}}]
- [Shoot, Degraded, {conditions: APIServerAvailable=True, lastOperation: {type: Reconcile, state: Error}}]
- [Shoot, Healthy, {conditions: APIServerAvailable=True EveryNodeReady=True, lastOperation: {type: Reconcile, state: Succeeded, progress: 100}}]
- [ClusterOperator, Healthy, {conditions: Available=True Degraded=False Progressing=False Upgradeable=False/InvalidAdminAck}]
- [ClusterVersion, Degraded, {conditions: Available=True Failing=True/ClusterOperatorDegraded}]
- [ClusterVersion, Healthy, {conditions: Available=True, conditionalUpdates: [{conditions: Recommended=False/KnownBootFailure}]}]
- [ManifestWork, Degraded, {conditions: Applied=True Available=True, resourceStatus: {manifests: [{conditions: Applied=False/AppliedManifestFailed}]}}]

# Databases and brokers
- [PerconaXtraDBCluster, Healthy, {state: ready, ready: 6, size: 6, pxc: {status: ready, ready: 3, size: 3}, conditions: [
    {type: initializing, status: 'True', lastTransitionTime: '2027-01-01T00:00:00Z'},
    {type: Error, status: 'True', lastTransitionTime: '2027-01-01T00:01:00Z'},
    {type: ready, status: 'True', lastTransitionTime: '2027-01-01T00:02:00Z'}]}]
- [PerconaXtraDBCluster, Progressing, {state: ready, haproxy: {ready: 1, size: 3}}]
- [Cluster, Progressing, {phase: Cluster in healthy state, instances: 3, readyInstances: 2}]
- [Cluster, Degraded, {conditions: Ready=True ContinuousArchiving=False/ContinuousArchivingFailing}]
- [PostgresCluster, Progressing, {instances: [{name: a, replicas: 2, readyReplicas: 1}]}]
- [PostgresCluster, Healthy, {instances: [{name: a, replicas: 2, readyReplicas: 2}]}]
- [Connector, Degraded, {conditions: Ready=True, connectorStatus: {connector: {state: RUNNING}, tasks: [{id: 0, state: FAILED}]}}]
- [CephBlockPool, Healthy, {phase: Ready, info: {failureDomain: host}}]

# Backups, runs and models
- [Backup, Degraded, {phase: Completed, errors: 3}]
- [Backup, Healthy, {phase: Completed, warnings: 3, progress: {itemsBackedUp: 9, totalItems: 9}}]
- [BackupSchedule, Healthy, {phase: Active, failed: 7, succeeded: 300}]
- [ScheduledBackup, Healthy, {phase: Running}]
- [Workflow, Healthy, {phase: Succeeded, nodes: {a: {phase: Failed}, b: {phase: Succeeded}}}]
- [PyTorchJob, Healthy, {conditions: Created=True Running=False Succeeded=True, replicaStatuses: {Worker: {failed: 1, succeeded: 2}}}]
- [Canary, Progressing, {phase: Progressing, failedChecks: 1}]
- [RayCluster, Progressing, {state: ready, desiredWorkerReplicas: 4, readyWorkerReplicas: 1}]
- [InferenceService, Degraded, {conditions: Ready=True, modelStatus: {transitionStatus: BlockedByFailedLoad}}]
- [Broker, Healthy, {conditions: Ready=True DeadLetterSinkResolved=True/DeadLetterSinkNotConfigured}]
