# cert-manager, as its chart installs it.
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: cert-manager}
spec:
  probes:
    - {resource: deployments, namespace: cert-manager, name: "cert-manager*", minReady: 1}
    - {resource: validatingwebhookconfigurations, name: cert-manager-webhook}
    - {resource: mutatingwebhookconfigurations, name: cert-manager-webhook}
  checks:
    - name: admits
      admission:
        object:
          apiVersion: cert-manager.io/v1
          kind: Issuer
          metadata: {name: canary, namespace: vitals-canary}
          spec: {selfSigned: {}}
        expect: Admitted
    - name: certificate
      tls:
        address: cert-manager-webhook.cert-manager.svc:443
        caFrom: {kind: ValidatingWebhookConfiguration, name: cert-manager-webhook}
