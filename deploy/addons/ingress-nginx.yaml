# ingress-nginx, as its chart installs it with controller.metrics.enabled.
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: ingress-nginx}
spec:
  probes:
    - {namespace: ingress-nginx, name: ingress-nginx-controller, minReady: 1}
    - {resource: services, namespace: ingress-nginx, name: ingress-nginx-controller}
    - {resource: validatingwebhookconfigurations, name: ingress-nginx-admission}
  checks:
    - name: reloaded
      metric:
        url: http://ingress-nginx-controller-metrics.ingress-nginx.svc:10254/metrics
        series: nginx_ingress_controller_config_last_reload_successful
        expect: value == 1
    - name: certificate
      tls:
        address: ingress-nginx-controller-admission.ingress-nginx.svc:443
        caFrom: {kind: ValidatingWebhookConfiguration, name: ingress-nginx-admission}
