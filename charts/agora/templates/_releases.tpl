{{- /*
Several releases can share a cluster. They find each other by their controllers' roles, which every version has made.
`helm template` sees no cluster, and so takes a release for the only one.
*/}}

{{/* How Helm names the release that an object belongs to. It is empty for an object that is not Helm's. */}}
{{- define "agora.releaseOf" -}}
{{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }}
{{- if $name }}{{ dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . }}/{{ $name }}{{ end }}
{{- end }}

{{/* The release that installs the AgentModules, which all releases share: the oldest. */}}
{{- define "agora.oldestRelease" -}}
{{- $releases := list (printf "never %s/%s" .Release.Namespace .Release.Name) }}
{{- range (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "").items }}
{{- $release := include "agora.releaseOf" . }}
{{- $isAgoras := eq (dig "metadata" "labels" "app.kubernetes.io/name" "" .) "agora" }}
{{- if and $release $isAgoras (hasSuffix "-controller-cluster" .metadata.name) }}
{{- $releases = append $releases (printf "%s %s" .metadata.creationTimestamp $release) }}
{{- end }}
{{- end }}
{{- sortAlpha $releases | first | splitList " " | last }}
{{- end }}

{{/* Fails, with the remedy, if this release would take what belongs to another. */}}
{{- define "agora.refuseCollisions" -}}
{{- $this := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- $rbac := "rbac.authorization.k8s.io/v1" }}

{{- $namesake := include "agora.releaseOf" (lookup $rbac "ClusterRole" "" (printf "%s-controller-cluster" .Release.Name)) }}
{{- if and $namesake (ne $namesake $this) }}
{{- fail (printf "the release %s has the same name, and cluster-wide objects are named after a release; give this one another name" $namesake) }}
{{- end }}

{{- $roles := (lookup $rbac "ClusterRole" "" "").items | default list }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- $roles = concat $roles ((lookup $rbac "Role" . "").items | default list) }}
{{- end }}
{{- range $roles }}
{{- $release := include "agora.releaseOf" . }}
{{- $isAgoras := eq (dig "metadata" "labels" "app.kubernetes.io/name" "" .) "agora" }}
{{- if and $release (ne $release $this) $isAgoras (hasSuffix "-controller-watched" .metadata.name) }}
{{- $served := empty .metadata.namespace | ternary "every namespace" (printf "the namespace %v" .metadata.namespace) }}
{{- fail (printf "the release %s already serves %s; give each release namespaces of its own in watchNamespaces" $release $served) }}
{{- end }}
{{- end }}

{{- if .Values.crds.install }}
{{- $owner := include "agora.releaseOf" (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "workspaces.agora.dev") }}
{{- if and $owner (ne $owner $this) }}
{{- fail (printf "the resource types belong to the release %s; set crds.install=false, or, if that release is gone, hand them to this one with: kubectl annotate --overwrite crd workspaces.agora.dev cursors.agora.dev workspacepools.agora.dev agentmodules.agora.dev meta.helm.sh/release-name=%s meta.helm.sh/release-namespace=%s" $owner .Release.Name .Release.Namespace) }}
{{- end }}
{{- end }}
{{- end }}
