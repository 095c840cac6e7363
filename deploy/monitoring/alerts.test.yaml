# promtool test rules deploy/monitoring/alerts.test.yaml
rule_files: [../charts/vitals-hub/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one cause on 400 clusters, seen by two hubs, is one alert, and a flap is none
    interval: 1m
    input_series:
      - {series: 'vitals_addon_cause_clusters{instance="a", addon="web", health="Degraded", reason="OOMKilled"}', values: 400x10}
      - {series: 'vitals_addon_cause_clusters{instance="b", addon="web", health="Degraded", reason="OOMKilled"}', values: 399x10}
      - {series: 'vitals_addon_cause_clusters{instance="a", addon="web", health="Missing", reason="NotFound"}', values: _ _ _ 1 1 stale}
      - {series: 'vitals_addon_cause_clusters{instance="a", addon="web", health="Progressing", reason="Updating"}', values: 7x10}
      - {series: 'vitals_addon_cause_clusters{instance="a", addon="dns", health="Unknown", reason="Forbidden"}', values: 2x10}
      - {series: 'vitals_addon_info{instance="a", addon="web", owner="shop", runbook="https://wiki.example.com/web"}', values: 1x10}
      - {series: 'vitals_addon_info{instance="b", addon="web", owner="shop", runbook="https://wiki.example.com/web"}', values: 1x10}
      - {series: 'vitals_addon_info{instance="a", addon="dns"}', values: 1x10}
      - {series: 'vitals_hub_alert_receivers{instance="a"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: VitalsAddonFailing}
      - eval_time: 4m
        alertname: VitalsAddonFailing
        exp_alerts:
          - exp_labels: {severity: critical, addon: web, health: Degraded, reason: OOMKilled, owner: shop, runbook: "https://wiki.example.com/web"}
            exp_annotations: {summary: "web is Degraded on 400 cluster(s): OOMKilled", runbook_url: "https://wiki.example.com/web"}
      - eval_time: 6m
        alertname: VitalsAddonUnseen
        exp_alerts:
          - exp_labels: {severity: warning, addon: dns, health: Unknown, reason: Forbidden}
            exp_annotations: {summary: "dns is Unknown on 2 cluster(s): Forbidden", runbook_url: ""}

  - name: a lost cluster alerts, until the hub sends alerts itself
    interval: 1m
    input_series:
      - {series: 'vitals_cluster_connection{instance="a", cluster="edge", state="Disconnected"}', values: 1x70}
      - {series: 'vitals_cluster_connection{instance="b", cluster="edge", state="Disconnected"}', values: 1x70}
      - {series: 'vitals_cluster_connection{instance="a", cluster="slow", state="Stale"}', values: 1x70}
      - {series: 'vitals_cluster_connection{instance="a", cluster="new", state="NeverConnected"}', values: 1x70}
      - {series: 'vitals_hub_alert_receivers{instance="a"}', values: 0x5 1x60}
    alert_rule_test:
      - eval_time: 3m
        alertname: VitalsClusterLost
        exp_alerts:
          - exp_labels: {severity: critical, cluster: edge}
            exp_annotations: {summary: "Cluster edge is lost, which leaves its addons unseen"}
      - {eval_time: 8m, alertname: VitalsClusterLost}
      - {eval_time: 30m, alertname: VitalsClusterNeverConnected}
      - eval_time: 61m
        alertname: VitalsClusterNeverConnected
        exp_alerts:
          - exp_labels: {severity: warning, cluster: new}
            exp_annotations: {summary: "Cluster new is defined, but no agent has ever reported for it"}

  - name: the fleet is unseen only once no hub works
    interval: 1m
    input_series:
      - {series: 'vitals_hub_store_up{instance="a"}', values: 1 stale}
      - {series: 'vitals_hub_store_up{instance="b"}', values: 1x10 0x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: VitalsHubDown}
      - eval_time: 15m
        alertname: VitalsHubDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Vitals hub answers with a working database, so the fleet is unseen"}

  - name: failures alert when they go on, and not when there was one
    interval: 1m
    input_series:
      - {series: 'vitals_hub_write_failures_total{instance="a"}', values: 0+3x20}
      - {series: 'vitals_hub_write_failures_total{instance="b"}', values: 0 1x20}
      - {series: 'vitals_hub_alert_failures_total{instance="a", receiver="webhook 1"}', values: 0+2x20}
      - {series: 'vitals_hub_alert_failures_total{instance="a", receiver="webhook 2"}', values: 0 1x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: VitalsHubWritesFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The Vitals hub a keeps failing to write to its database}
      - eval_time: 15m
        alertname: VitalsAlertsUndelivered
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, receiver: webhook 1}
            exp_annotations: {summary: The Vitals hub a cannot deliver alerts to webhook 1}

  - name: certificates, of which a site that is off may let its own expire
    interval: 1m
    input_series:
      - {series: 'vitals_ca_expiry_timestamp_seconds{ca="old"}', values: 864000x20}
      - {series: 'vitals_ca_expiry_timestamp_seconds{ca="new"}', values: 86400000x20}
      - {series: 'vitals_cluster_certificate_expiry_timestamp_seconds{cluster="stuck"}', values: 60x20}
      - {series: 'vitals_cluster_certificate_expiry_timestamp_seconds{cluster="off"}', values: 60x20}
      - {series: 'vitals_cluster_certificate_expiry_timestamp_seconds{cluster="fine"}', values: 86400x20}
      - {series: 'vitals_cluster_connection{cluster="stuck", state="Connected"}', values: 1x20}
      - {series: 'vitals_cluster_connection{cluster="off", state="Disconnected"}', values: 1x20}
      - {series: 'vitals_cluster_connection{cluster="fine", state="Connected"}', values: 1x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: VitalsAuthorityExpiring
        exp_alerts:
          - exp_labels: {severity: warning, ca: old}
            exp_annotations: {summary: The CA old of Vitals expires within 30 days}
      - eval_time: 15m
        alertname: VitalsCertificateNotRenewed
        exp_alerts:
          - exp_labels: {severity: warning, cluster: stuck}
            exp_annotations: {summary: "The agent of stuck is connected, but has let its certificate expire"}

  - name: stopped controllers are one alert, and of warnings only a certificate's end alerts
    interval: 1m
    input_series:
      - {series: 'vitals_cluster_controllers_stopped{cluster="edge"}', values: 1x70}
      - {series: 'vitals_addon_cause_clusters{addon="web", health="Unknown", reason="ControllersStopped"}', values: 1x70}
      - {series: 'vitals_addon_info{addon="web"}', values: 1x70}
      - {series: 'vitals_addon_warning_clusters{addon="web", reason="CertificateExpiring"}', values: 3x70}
      - {series: 'vitals_addon_warning_clusters{addon="dns", reason="ScaledToZero"}', values: 1x70}
    alert_rule_test:
      - {eval_time: 10m, alertname: VitalsAddonUnseen}
      - eval_time: 10m
        alertname: VitalsControllersStopped
        exp_alerts:
          - exp_labels: {severity: critical, cluster: edge}
            exp_annotations: {summary: "The controllers of cluster edge have stopped, which freezes the status of its workloads"}
      - eval_time: 65m
        alertname: VitalsAddonCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, addon: web}
            exp_annotations: {summary: "A certificate of web is near its end on 3 cluster(s)"}
