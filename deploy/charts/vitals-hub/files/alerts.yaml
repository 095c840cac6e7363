# Prometheus rules for Vitals. Every hub reports the whole fleet, hence `max by`.
groups:
  # A hub that is down cannot say so: keep this group whichever way the fleet's alerts travel.
  - name: vitals-hub
    rules:
      - alert: VitalsHubDown
        expr: absent(vitals_hub_store_up == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No Vitals hub answers with a working database, so the fleet is unseen
      - alert: VitalsHubWritesFailing
        expr: increase(vitals_hub_write_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The Vitals hub {{ $labels.instance }} keeps failing to write to its database
      - alert: VitalsAlertsUndelivered
        expr: increase(vitals_hub_alert_failures_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The Vitals hub {{ $labels.instance }} cannot deliver alerts to {{ $labels.receiver }}
      - alert: VitalsAuthorityExpiring
        expr: max by (ca) (vitals_ca_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The CA {{ $labels.ca }} of Vitals expires within 30 days
      - alert: VitalsCertificateNotRenewed
        expr: |
          max by (cluster) (vitals_cluster_certificate_expiry_timestamp_seconds) < time()
          and on (cluster) vitals_cluster_connection{state="Connected"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The agent of {{ $labels.cluster }} is connected, but has let its certificate expire
      - alert: VitalsClusterNeverConnected
        expr: max by (cluster) (vitals_cluster_connection{state="NeverConnected"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.cluster }} is defined, but no agent has ever reported for it
      - alert: VitalsAddonCertificateExpiring
        expr: max by (addon) (vitals_addon_warning_clusters{reason="CertificateExpiring"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A certificate of {{ $labels.addon }} is near its end on {{ $value }} cluster(s)"

  # For hubs that have no receiver. Where one has, these stay silent.
  # They know nothing of silences, dependencies or an addon's severity.
  - name: vitals-fleet
    rules:
      - alert: VitalsAddonFailing
        expr: |
          max by (addon, health, reason) (vitals_addon_cause_clusters{health=~"Degraded|Missing"})
          * on (addon) group_left (owner, runbook)
            topk by (addon) (1, max by (addon, owner, runbook) (vitals_addon_info))
          unless on () vitals_hub_alert_receivers > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.addon }} is {{ $labels.health }} on {{ $value }} cluster(s): {{ $labels.reason }}"
          runbook_url: "{{ $labels.runbook }}"
      - alert: VitalsAddonUnseen
        expr: |
          max by (addon, health, reason) (vitals_addon_cause_clusters{health="Unknown", reason!="ControllersStopped"})
          * on (addon) group_left (owner, runbook)
            topk by (addon) (1, max by (addon, owner, runbook) (vitals_addon_info))
          unless on () vitals_hub_alert_receivers > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.addon }} is Unknown on {{ $value }} cluster(s): {{ $labels.reason }}"
          runbook_url: "{{ $labels.runbook }}"
      - alert: VitalsClusterLost
        expr: |
          max by (cluster) (vitals_cluster_connection{state="Disconnected"})
          unless on () vitals_hub_alert_receivers > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Cluster {{ $labels.cluster }} is lost, which leaves its addons unseen
      - alert: VitalsControllersStopped
        expr: |
          max by (cluster) (vitals_cluster_controllers_stopped)
          unless on () vitals_hub_alert_receivers > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The controllers of cluster {{ $labels.cluster }} have stopped, which freezes the status of its workloads
