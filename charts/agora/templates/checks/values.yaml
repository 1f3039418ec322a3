{{- /*
The checks that the schema cannot word well. Helm renders deeper folders first, so this runs before every other template,
and they can count on each value being there.

Helm removes a value that is set to null. One that can be empty is put back empty, and any other is refused by name.
*/}}
{{- $needed := `
  workspaces workspaces.network workspaces.network.allowDirect workspaces.network.proxy workspaces.requests
  workspaces.requests.cpuPercent workspaces.requests.memoryPercent workspaces.scratchMb workspaces.agentQuota
  workspaces.networkPolicy workspaces.sandbox workspaces.sandbox.force
  images images.operator images.operator.repository images.podAgent images.podAgent.repository images.desktop
  images.desktop.repository images.pullPolicy images.architectures images.prepull
  crds crds.install browser browser.sandbox seccomp seccomp.install seccomp.kubeletRoot autonomy autonomy.forge development
  modules modules.claude modules.codex modules.cursor modules.test-agent-scripted
  controller controller.replicas gateway gateway.replicas gateway.defaultNamespace gateway.sessionLife gateway.longestReply
  oidc oidc.scopes oidc.usernameClaim oidc.groupsClaim webhook tracing service service.type ingress ingress.enabled
  httpRoute httpRoute.enabled metrics metrics.serviceMonitor metrics.alerts logs logs.level` }}
{{- $texts := `
  images.operator.tag images.podAgent.tag images.desktop.tag seccomp.priorityClassName
  workspaces.storageClassName workspaces.priorityClassName workspaces.network.proxy.url workspaces.network.proxy.secretName
  workspaces.network.caConfigMap workspaces.turnSecretName workspaces.sandbox.runtimeClassName
  controller.priorityClassName gateway.priorityClassName gateway.publicUrl
  oidc.issuer oidc.clientId oidc.secretName oidc.caConfigMap oidc.prefix webhook.url webhook.secretName tracing.otlpEndpoint
  ingress.className ingress.host httpRoute.host metrics.scraperNamespace` }}
{{- $lists := `
  images.pullSecrets watchNamespaces seccomp.tolerations workspaces.tolerations workspaces.allowedTolerations
  workspaces.allowedImages workspaces.allowedRuntimeClasses workspaces.allowedBrowserArgs workspaces.network.allow
  workspaces.network.deny workspaces.network.proxy.noProxy workspaces.network.extraEgress workspaces.network.extraIngress
  workspaces.iceServers workspaces.sandbox.blockedCidrs controller.tolerations gateway.tolerations gateway.tokenAudiences
  ingress.tls httpRoute.parentRefs` }}
{{- $maps := `
  seccomp.nodeSelector workspaces.nodeSelector workspaces.nodeAffinity workspaces.podLabels workspaces.podAnnotations
  controller.resources controller.nodeSelector controller.podLabels controller.podAnnotations
  gateway.resources gateway.nodeSelector gateway.podLabels gateway.podAnnotations
  service.annotations ingress.annotations metrics.labels` }}

{{- range $group := list (list "needed" $needed) (list "text" $texts) (list "list" $lists) (list "map" $maps) }}
{{- $kind := first $group }}
{{- range $path := regexFindAll `\S+` (last $group) -1 }}
  {{- $parent := $.Values }}
  {{- range initial (splitList "." $path) }}{{ $parent = get $parent . }}{{ end }}
  {{- $key := last (splitList "." $path) }}
  {{- $value := index $parent $key }}
  {{- if and (kindIs "invalid" $value) (eq $kind "needed") }}
    {{- fail (printf "%s is missing, and may not be null. To upgrade, use --reset-then-reuse-values: --reuse-values leaves out a new chart's defaults" $path) }}
  {{- else if kindIs "invalid" $value }}
    {{- $_ := set $parent $key (get (dict "text" "" "list" list "map" dict) $kind) }}
  {{- else if and (eq $kind "text") (kindIs "int64" $value) }}
    {{- /* Only --set gives this type, and it keeps every digit. */}}
    {{- $_ := set $parent $key (toString $value) }}
  {{- else if and (eq $kind "text") (not (typeIs "string" $value)) }}
    {{- fail (printf "%s was read as a number, which can lose digits, as 1.10 does. Put it in quotes, or use --set-string" $path) }}
  {{- end }}
{{- end }}
{{- end }}

{{- if and .Values.oidc.issuer (not .Values.oidc.clientId) }}
{{- fail "oidc.issuer needs oidc.clientId" }}
{{- end }}
{{- if and .Values.oidc.issuer (not (include "agora.publicUrl" .)) }}
{{- fail "oidc.issuer needs gateway.publicUrl, or a host on the Ingress or HTTPRoute" }}
{{- end }}
{{- if and .Values.webhook.url (not .Values.webhook.secretName) }}
{{- fail "webhook.url needs webhook.secretName" }}
{{- end }}
{{- if and .Values.httpRoute.enabled (not .Values.httpRoute.parentRefs) }}
{{- fail "httpRoute.enabled needs httpRoute.parentRefs" }}
{{- end }}
{{- range .Values.workspaces.iceServers }}
{{- if and (hasPrefix "turn" .) (not (contains "@" .)) (not $.Values.workspaces.turnSecretName) }}
{{- fail (printf "workspaces.iceServers has %s, which needs workspaces.turnSecretName" .) }}
{{- end }}
{{- end }}

{{- /* Agora finds its pods, and keeps its notes on them, by these keys. */}}
{{- range $component := list "workspaces" "controller" "gateway" }}
{{- $own := eq $component "workspaces" | ternary "managed-by" "managed-by|name|instance|component|version" }}
{{- range $field := list "podLabels" "podAnnotations" }}
{{- range $key, $_ := index $.Values $component $field }}
{{- if regexMatch (printf `^(([^/]*[.])?agora[.]dev/|app[.]kubernetes[.]io/(%s)$)` $own) $key }}
{{- fail (printf "%s.%s has %s, which Agora sets itself" $component $field $key) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
