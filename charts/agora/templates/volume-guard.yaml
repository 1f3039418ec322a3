{{- /* The gateway deletes the data that workspaces leave. RBAC cannot limit that to Agora's own claims, so this does. */}}
{{- $name := printf "%s-gateway-claims" .Release.Name }}
{{- $labels := include "agora.labels" (list $ "gateway") }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [persistentvolumeclaims]}
  matchConditions:
    - name: by-the-gateway
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}-gateway'
  validations:
    - expression: oldObject.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'agora-operator'
      message: the gateway may delete only the claims that Agora made
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
