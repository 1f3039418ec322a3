{{- /* A Cursor with `pool` is a claim, so creating one takes the permission that the gateway asks for. */}}
{{- $name := printf "%s-pool-claims" .Release.Name }}
{{- $labels := include "agora.labels" (list $ "roles") }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [agora.dev], apiVersions: ["*"], operations: [CREATE], resources: [cursors]}
  matchConditions:
    - name: names-a-pool
      expression: has(object.spec.pool)
  validations:
    - expression: >-
        authorizer.group('agora.dev').resource('workspacepools').subresource('claim')
        .namespace(request.namespace).name(object.spec.pool).check('create').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.pool: ' + request.userInfo.username + ' may not create workspacepools/claim for the pool '
        + object.spec.pool + '; ask for a RoleBinding to {{ .Release.Name }}-claimer'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
