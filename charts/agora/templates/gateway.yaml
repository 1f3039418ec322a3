{{- $this := list . "gateway" }}
{{- $oidc := .Values.oidc }}
{{- if and $oidc.issuer (not (include "agora.publicUrl" .)) }}
{{- fail "oidc.issuer needs gateway.publicUrl, or a host on the Ingress or HTTPRoute" }}
{{- end }}
{{- if not .Values.workspaces.network }}
{{- fail "workspaces.network is missing. To upgrade, use --reset-then-reuse-values: --reuse-values leaves out a new chart's defaults" }}
{{- end }}
{{- range .Values.workspaces.iceServers }}
{{- if and (hasPrefix "turn" .) (not (contains "@" .)) (not $.Values.workspaces.turnSecretName) }}
{{- fail (printf "workspaces.iceServers has %s, which needs workspaces.turnSecretName" .) }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "agora.metadata" $this | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  selector:
    matchLabels: {{- include "agora.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "agora.labels" $this | nindent 8 }}
    spec:
      {{- include "agora.serverPod" $this | nindent 6 }}
      # Longer than the longest call, which a stopping gateway finishes.
      terminationGracePeriodSeconds: 70
      containers:
        - name: gateway
          command: [agora-gateway]
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          {{- include "agora.serverContainer" $this | nindent 10 }}
            {{- include "agora.env" (dict
              "AGORA_DEFAULT_NAMESPACE" .Values.gateway.defaultNamespace
              "AGORA_FORCE_SANDBOX" .Values.workspaces.sandbox.force
              "AGORA_ICE_SERVERS" (join "," .Values.workspaces.iceServers)
              "AGORA_SESSION_LIFE" .Values.gateway.sessionLife
              "AGORA_TOKEN_AUDIENCES" (join "," .Values.gateway.tokenAudiences)
            ) | indent 12 }}
            {{- with .Values.workspaces.turnSecretName }}
            - name: AGORA_TURN_SECRET
              valueFrom:
                secretKeyRef: {name: {{ . }}, key: secret}
            {{- end }}
            # Makes glibc give a large body's memory back at once, so that the gateway's own ceiling holds.
            - {name: MALLOC_MMAP_THRESHOLD_, value: "1048576"}
            {{- if $oidc.issuer }}
            {{- include "agora.env" (dict
              "AGORA_OIDC_ISSUER" $oidc.issuer
              "AGORA_OIDC_CLIENT_ID" $oidc.clientId
              "AGORA_OIDC_SCOPES" (join " " $oidc.scopes)
              "AGORA_OIDC_USERNAME_CLAIM" $oidc.usernameClaim
              "AGORA_OIDC_GROUPS_CLAIM" $oidc.groupsClaim
              "AGORA_OIDC_PREFIX" $oidc.prefix
            ) | indent 12 }}
            {{- with $oidc.secretName }}
            - name: AGORA_OIDC_CLIENT_SECRET
              valueFrom:
                secretKeyRef: {name: {{ . }}, key: client-secret}
            {{- end }}
            {{- with $oidc.caConfigMap }}
            - name: AGORA_OIDC_CA
              valueFrom:
                configMapKeyRef: {name: {{ . }}, key: ca.crt}
            {{- end }}
            {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "agora.labels" $this | nindent 4 }}
spec:
  selector: {{- include "agora.selector" $this | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
