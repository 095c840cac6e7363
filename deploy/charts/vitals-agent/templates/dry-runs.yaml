{{- include "vitals.completeValues" . }}
{{- /* A dry run needs the real verb, so the right to create comes with a policy that refuses its real use. */}}
{{- $dryRuns := .Values.checks.dryRuns }}
{{- if $dryRuns.resources }}
{{- $account := include "vitals.name" . }}
{{- $name := print $account "-dry-runs" }}
{{- $namespace := $dryRuns.namespace }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "checks.dryRuns needs Kubernetes 1.30 or later, whose admission policy confines the agent to dry runs" }}
{{- end }}
{{- if and $dryRuns.createNamespace (ne $namespace .Release.Namespace) }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels:
    {{- include "vitals.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "vitals.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: ["*"]}
  matchConditions:
    - name: by-the-agent
      expression: >-
        has(request.userInfo.username) &&
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
  variables:
    - name: isOwnIdentity
      expression: >-
        request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'secrets' &&
        request.namespace == '{{ .Release.Namespace }}' && request.name == '{{ $account }}-identity'
  validations:
    - expression: (has(request.dryRun) && request.dryRun) || variables.isOwnIdentity
      reason: Forbidden
      message: the Vitals agent may make only dry runs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "vitals.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "vitals.labels" . | nindent 4 }}
rules:
  {{- range $dryRuns.resources }}
  {{- $resource := splitList "." . | first }}
  {{- $group := splitList "." . | rest | join "." }}
  {{- if not (regexMatch "^[a-z0-9-]+(\\.[a-z0-9-]+)*$" .) }}
  {{- fail (printf "checks.dryRuns.resources: %q is not one resource such as configmaps or certificates.cert-manager.io: wildcards and subresources are never granted" .) }}
  {{- else if eq . "secrets" }}
  {{- fail "checks.dryRuns.resources: Secrets are never granted" }}
  {{- else if has $group (list "authentication.k8s.io" "authorization.k8s.io") }}
  {{- fail (printf "checks.dryRuns.resources: %s is never granted, since no admission policy sees it" .) }}
  {{- end }}
  - {apiGroups: [{{ quote $group }}], resources: [{{ quote $resource }}], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "vitals.labels" . | nindent 4 }}
  annotations:
    # Helm makes role bindings before policies. A hook runs only once all else is in place.
    helm.sh/hook: post-install,post-upgrade,post-rollback
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
