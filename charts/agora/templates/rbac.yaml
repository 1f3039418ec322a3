{{- /*
What the two servers may do, in three scopes: `watched` in the namespaces that they serve, `own` in
the release's namespace, and `cluster` for what has no namespace.
*/}}
{{- define "agora.rules" -}}
controller:
  watched:
    - {apiGroups: [agora.dev], resources: [workspaces, cursors], verbs: [get, list, watch, create, patch, delete]}
    - {apiGroups: [agora.dev], resources: [workspacepools], verbs: [get, list, watch, patch]}
    - {apiGroups: [agora.dev], resources: [workspaces/status, cursors/status, workspacepools/status], verbs: [update]}
    - {apiGroups: [agora.dev], resources: [workspaces/finalizers, cursors/finalizers], verbs: [update]}
    - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
    - {apiGroups: [""], resources: [serviceaccounts], verbs: [create]}
    - {apiGroups: [""], resources: [events], verbs: [list]}
    - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, create, patch, delete]}
    - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, delete]}
    - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch, create, patch, delete]}
    - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  own:
    - {apiGroups: [""], resources: [secrets], verbs: [create]}
    - {apiGroups: [""], resources: [secrets], resourceNames: [{{ .Release.Name }}-keys], verbs: [get]}
    - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
    - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ .Release.Name }}-controller], verbs: [get, update]}
  cluster:
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [list, watch]}
    - {apiGroups: [""], resources: [nodes], verbs: [get]}
    - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
    - {apiGroups: [agora.dev], resources: [agentmodules], verbs: [list, watch]}
    - {apiGroups: [agora.dev], resources: [agentmodules], resourceNames: [claude, codex, cursor, test-agent-scripted], verbs: [create, patch]}
gateway:
  watched:
    - {apiGroups: [agora.dev], resources: [workspaces], verbs: [get, list, watch, create, patch, delete]}
    - {apiGroups: [agora.dev], resources: [cursors], verbs: [list, watch]}
    - {apiGroups: [agora.dev], resources: [workspacepools], verbs: [get, list, watch, patch]}
    - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, delete]}
  own:
    - {apiGroups: [""], resources: [configmaps], verbs: [create, list, watch]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ .Release.Name }}-signed-out], verbs: [patch]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ range until 16 }}{{ $.Release.Name }}-sign-ins-{{ . }}, {{ end }}], verbs: [patch]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ .Release.Name }}-autonomy], verbs: [get, patch]}
    - {apiGroups: [""], resources: [secrets], resourceNames: [{{ .Release.Name }}-keys], verbs: [get]}
  cluster:
    - {apiGroups: [agora.dev], resources: [agentmodules], verbs: [list, patch]}
    {{- if not .Values.watchNamespaces }}
    - {apiGroups: [""], resources: [namespaces], verbs: [list]}
    {{- end }}
    - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
    - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{- range $component, $scopes := include "agora.rules" . | fromYaml }}
{{- $this := list $ $component }}
{{- $account := printf "%s-%s" $.Release.Name $component }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "agora.metadata" $this | nindent 2 }}
{{- /* The empty namespace stands for the whole cluster. */}}
{{- $namespaces := dict
  "watched" ($.Values.watchNamespaces | default (list ""))
  "own" (list $.Release.Namespace)
  "cluster" (list "") }}
{{- range $scope, $rules := $scopes }}
{{- range $namespace := get $namespaces $scope }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" (printf "%s-%s" $account $scope) "labels" (include "agora.labels" $this | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
