{{- /*
Roles to bind to people and service accounts; each includes the ones before it. `workspaces/screen`,
`workspaces/control` and `workspacepools/claim` exist only for Agora to ask RBAC about.
*/}}
{{- define "agora.roles" -}}
roles:
  - name: viewer
    rules:
      - {apiGroups: [agora.dev], resources: [workspaces, cursors, workspacepools], verbs: [get, list, watch]}
      - {apiGroups: [agora.dev], resources: [workspaces/screen], verbs: [get]}
  - name: operator
    rules:
      - {apiGroups: [agora.dev], resources: [workspaces/control, workspacepools/claim], verbs: [create]}
      - {apiGroups: [agora.dev], resources: [workspaces/scale, workspacepools/scale], verbs: [get, update, patch]}
      - {apiGroups: [agora.dev], resources: [cursors], verbs: [create, update, patch, delete]}
  - name: admin
    rules:
      - {apiGroups: [agora.dev], resources: [workspaces, workspacepools], verbs: [create, update, patch, delete, deletecollection]}
      # Modules have no namespace, so only a ClusterRoleBinding grants this. It also guards the autonomy switch.
      - {apiGroups: [agora.dev], resources: [agentmodules], verbs: [get, list, watch, update, patch]}
{{- end }}

{{- $rules := list }}
{{- range (include "agora.roles" . | fromYaml).roles }}
{{- $rules = concat $rules .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-{{ .name }}
  labels: {{- include "agora.labels" (list $ "roles") | nindent 4 }}
rules: {{- toYaml $rules | nindent 2 }}
{{- end }}
---
# This role stands apart: it gives a new cursor in a pool's member, and nothing on any other workspace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-claimer
  labels: {{- include "agora.labels" (list $ "roles") | nindent 4 }}
rules:
  - {apiGroups: [agora.dev], resources: [workspacepools/claim], verbs: [create]}
