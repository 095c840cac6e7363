# Kyverno, as its chart installs it. Each cluster needs the canary policy of docs/ready-checks.md.
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: kyverno}
spec:
  probes:
    - {resource: deployments, namespace: kyverno, name: "kyverno-*", minReady: 1}
    - {resource: validatingwebhookconfigurations, name: "kyverno-*"}
  checks:
    # Kyverno refuses a policy that has two rules of one name.
    - name: validates
      admission:
        object:
          apiVersion: kyverno.io/v1
          kind: Policy
          metadata: {name: canary, namespace: vitals-canary}
          spec:
            rules:
              - name: twice
                match: {any: [{resources: {kinds: [ConfigMap]}}]}
                validate: {deny: {}}
              - name: twice
                match: {any: [{resources: {kinds: [ConfigMap]}}]}
                validate: {deny: {}}
        expect: Denied
    - name: enforces
      admission:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: denied-canary, namespace: vitals-canary}
        expect: Denied
    - name: certificate
      tls:
        address: kyverno-svc.kyverno.svc:443
        caFrom: {kind: ValidatingWebhookConfiguration, name: kyverno-policy-validating-webhook-cfg}
