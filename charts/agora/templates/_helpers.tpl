{{/* Takes (list $ "component"). */}}
{{- define "agora.selector" -}}
app.kubernetes.io/name: agora
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ "component"). */}}
{{- define "agora.labels" -}}
{{ include "agora.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* The metadata of an object named <release>-<component>. Takes (list $ "component"). */}}
{{- define "agora.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels: {{- include "agora.labels" . | nindent 2 }}
{{- end }}

{{/* Takes (list $ "key under images"). */}}
{{- define "agora.image" -}}
{{- $image := get (first .).Values.images (last .) -}}
{{ $image.repository }}:{{ $image.tag | default (first .).Chart.AppVersion }}
{{- end }}

{{/* Turns a dict into container variables, leaving out the empty ones. */}}
{{- define "agora.env" -}}
{{- range $name, $value := . }}
{{- if ne (toString $value) "" }}
- {name: {{ $name }}, value: {{ toString $value | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{/* The resources and probes of a container that only sleeps. Takes the probes' command, as a list. */}}
{{- define "agora.sleeper" -}}
resources:
  requests: {cpu: 5m, memory: 8Mi}
  limits: {cpu: 250m, memory: 32Mi}
startupProbe:
  exec: {command: {{ toJson . }}}
  periodSeconds: 1
  timeoutSeconds: 10
  failureThreshold: 60
{{- range $probe := list "readinessProbe" "livenessProbe" }}
{{ $probe }}:
  exec: {command: {{ toJson $ }}}
  periodSeconds: 60
  timeoutSeconds: 10
{{- end }}
{{- end }}

{{/* The labels and annotations of the controller's or the gateway's pods. Takes (list $ "component"). */}}
{{- define "agora.serverPodMetadata" -}}
{{- $values := get (first .).Values (last .) -}}
labels: {{ merge (include "agora.labels" . | fromYaml) ($values.podLabels | default dict) | toJson }}
{{- with $values.podAnnotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* What the controller's and the gateway's pods share. Takes (list $ "component"). */}}
{{- define "agora.serverPod" -}}
{{ include "agora.placement" . }}
serviceAccountName: {{ (first .).Release.Name }}-{{ last . }}
{{- with (get (first .).Values (last .)).priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{ include "agora.podSecurity" (first .) }}
{{- with (first .).Values.workspaces.network.caConfigMap }}
volumes:
  - name: authorities
    configMap: {name: {{ . }}, items: [{key: ca.crt, path: ca.crt}]}
{{- end }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "agora.selector" . | nindent 8 }}
{{- end }}

{{/* What their containers share, ending inside `env`. Takes (list $ "component"). */}}
{{- define "agora.serverContainer" -}}
{{- $ := first . -}}
{{- $network := $.Values.workspaces.network -}}
image: {{ include "agora.image" (list $ "operator") }}
imagePullPolicy: {{ $.Values.images.pullPolicy }}
resources: {{ (get $.Values (last .)).resources | toJson }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
startupProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 300
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /livez, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
{{- if $network.caConfigMap }}
volumeMounts:
  - {name: authorities, mountPath: /etc/agora-authorities, readOnly: true}
{{- end }}
env:
  {{- include "agora.env" (dict
    "RUST_LOG" $.Values.logs.level
    "AGORA_RELEASE" $.Release.Name
    "AGORA_NAMESPACE" $.Release.Namespace
    "AGORA_AUTONOMY" (kindIs "bool" $.Values.autonomy.enabled | ternary $.Values.autonomy.enabled "")
    "AGORA_FORGE" $.Values.autonomy.forge
    "AGORA_DEVELOPMENT" $.Values.development
    "AGORA_KEYS_SECRET" (printf "%s-keys" $.Release.Name)
    "AGORA_PUBLIC_URL" (include "agora.publicUrl" $)
    "AGORA_ALLOWED_BROWSER_ARGS" (join "," $.Values.workspaces.allowedBrowserArgs)
    "AGORA_WATCH_NAMESPACES" (join "," $.Values.watchNamespaces)
    "AGORA_ALLOW_DIRECT" $network.allowDirect
    "AGORA_OTLP_ENDPOINT" $.Values.tracing.otlpEndpoint
    "AGORA_PROXY_URL" $network.proxy.url
    "AGORA_NO_PROXY" (join "," $network.proxy.noProxy)
    "AGORA_CA_FILE" (empty $network.caConfigMap | ternary "" "/etc/agora-authorities/ca.crt")
  ) | indent 2 }}
  {{- with $network.proxy.secretName }}
  - name: AGORA_PROXY_USERNAME
    valueFrom:
      secretKeyRef: {name: {{ . }}, key: username}
  - name: AGORA_PROXY_PASSWORD
    valueFrom:
      secretKeyRef: {name: {{ . }}, key: password}
  {{- end }}
{{- end }}
