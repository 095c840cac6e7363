# A Prometheus that prometheus-operator runs in the namespace monitoring.
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: prometheus}
spec:
  probes:
    - {resource: statefulsets, namespace: monitoring, name: "prometheus-*", minReady: 1}
  checks:
    - name: reloaded
      metric:
        url: http://prometheus-operated.monitoring.svc:9090/metrics
        series: prometheus_config_last_reload_successful
        expect: value == 1
