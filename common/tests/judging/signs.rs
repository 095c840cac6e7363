//! Lesser signs of trouble beside a good sign, each with a likeness that is harmless.

use vitals_common::judge::Rules;

use crate::{check_json, operators::object, patched, yaml};

/// Each line is a health and the fields of a status that is otherwise `Running`.
fn assert_healths(kind: &str, spec: &str, lines: &str) {
    let rules = Rules::default();
    for line in lines.lines() {
        let (health, fields) = line.trim().split_once(' ').unwrap();
        let object = object(kind, &yaml(&format!("{{phase: Running, {fields}}}")));
        let object = patched(
            &patched(&object, "spec: null"),
            &format!("spec: {{{spec}}}"),
        );
        let verdict = check_json(&object, &rules);
        assert_eq!(
            verdict.health.to_string(),
            health,
            "{fields}: {}",
            verdict.message
        );
    }
}

#[test]
fn a_spec_may_name_its_size_in_many_ways() {
    assert_healths(
        "Widget",
        "instances: 3",
        "Progressing cluster: {onlineInstances: 1}
         Healthy cluster: {onlineInstances: 3}
         Progressing currentMembers: 2
         Healthy currentMembers: 3, readyVolumes: 1",
    );
}

#[test]
fn a_pool_has_the_replicas_that_are_in_use_too() {
    assert_healths(
        "Widget",
        "replicas: 3",
        "Healthy readyReplicas: 1, allocatedReplicas: 2
         Progressing readyReplicas: 1, allocatedReplicas: 1
         Progressing readyNodes: 2
         Progressing readyCount: 2
         Healthy connectedReplicas: 2",
    );
}

#[test]
fn counts_and_versions_have_goals() {
    assert_healths(
        "Widget",
        "",
        "Progressing agent: {available: '3', desired: '5'}
         Healthy disk: {available: 3, total: 5}
         Healthy availableDisks: 2, totalDisks: 6
         Healthy running: 2, idle: 3, desired: 5
         Progressing tasks: {runningCount: 0, desiredCount: 3}
         Healthy tasks: {active: 0, ready: 3, desired: 3}
         Progressing summary: {ready: 3, desiredReady: 4}
         Progressing readyTablets: 2, tablets: 3
         Progressing proxy: {replicas: 2, readyReplicas: 2, updatedReplicas: 1}
         Progressing onlineLeaves: 3, expectedLeaves: 4
         Healthy active: 0, succeeded: 1, desired: 1
         Degraded agent: {failed: '2'}
         Healthy scaler: {ok-total-unready-count: '3'}
         Progressing creatingInstances: [b]
         Progressing version: '9.3', targetVersion: '9.4'
         Healthy version: 9.4.1, targetVersion: v9.4",
    );
}

#[test]
fn flags_and_codes_tell_of_trouble() {
    assert_healths(
        "Widget",
        "",
        "Degraded replica: {sqlRunning: false}
         Healthy backupRunning: false
         Degraded targetFound: false
         Healthy driftFound: false
         Degraded sealed: true
         Healthy sealedKeys: [a]
         Degraded missingNodes: [a]
         Healthy deadLetterTargets: [a]
         Progressing nodesReady: false
         Progressing restartRequired: true
         Progressing isRollingUpdate: true
         Degraded deploy: {exitCode: 1}
         Healthy deploy: {exitCode: 0}
         Degraded errorSummary: {totalCount: 2}
         Healthy atProvider: {detailedErrorMessages: true}",
    );
}

#[test]
fn a_word_of_failure_counts_in_any_field_but_a_setting() {
    assert_healths(
        "Widget",
        "",
        "Degraded registration: failed
         Degraded indications: [Online, QuiesceFailed]
         Healthy notifyOn: [failed]
         Healthy atProvider: {suspendedProcesses: [ReplaceUnhealthy]}
         Degraded endpointStatus: OutOfService
         Degraded modeCode: IO_ERRORS
         Degraded specStatus: Invalid
         Progressing operatorProgress: Updating
         Healthy state: Ready, role: {state: FailedOver}
         Healthy proxy: {status: Error, reason: Disabled}",
    );
}

#[test]
fn a_message_that_opens_with_a_failure_is_an_error() {
    assert_healths(
        "Widget",
        "",
        "Degraded message: failed to reach the broker
         Degraded container: {waiting: {reason: CrashLoopBackOff}}
         Degraded conditions: [{type: Ready, status: 'True', message: cannot renew the token}]
         Healthy message: 0 failed
         Healthy commit: {message: cannot use a nil map}
         Healthy message: Error rate is watched
         Healthy ready: true, message: failed to reach the broker",
    );
}

#[test]
fn some_parts_may_not_rest() {
    assert_healths(
        "DBInstance",
        "",
        "Suspended powerState: PoweredOff
         Suspended powerState: {code: Stopped}
         Suspended atProvider: {instanceState: stopped}
         Healthy activityStreamStatus: stopped
         Progressing nodes: [{name: a, state: stopped}]
         Progressing replica: {state: Stale}
         Progressing bgpPeers: [{name: a, state: Active}]
         Healthy vpcPeering: {state: Active}",
    );
}

#[test]
fn lesser_conditions_count_where_they_tell_of_something_down() {
    assert_healths(
        "Widget",
        "",
        "Progressing conditions: Ready=True ReplicasReady=False
         Healthy conditions: Ready=True DatabaseBackupReady=False/BackupNotEnabled
         Progressing conditions: Ready=True Connected=False
         Progressing conditions: Ready=True ResourcesHealthy=Unknown
         Degraded conditions: Ready=True Irreconcilable=True/ReconcileError
         Progressing conditions: Ready=True BuilderReady=False/BuilderNotReady
         Healthy conditions: Ready=True CronJobAvailable=False/CronJobNotAvailable
         Progressing conditions: Ready=True RestartRequired=True
         Progressing conditions: Ready=True Update=InProgress
         Progressing conditions: Accepted=True Deployment=False/InProgress
         Degraded conditions: [{type: NetworksUnmapped, status: 'True', category: Critical}]
         Healthy conditions: [{type: ConnectionInsecure, status: 'True', category: Warn}]",
    );
}
