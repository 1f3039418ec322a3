{{- $this := list . "metrics" }}
{{- $labels := merge (include "agora.labels" $this | fromYaml) .Values.metrics.labels }}
{{- $metadata := dict "name" (printf "%s-metrics" .Release.Name) "namespace" .Release.Namespace "labels" $labels }}
{{- if .Values.metrics.serviceMonitor }}
apiVersion: v1
kind: Service
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: agora
    app.kubernetes.io/instance: {{ .Release.Name }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "agora.selector" $this | nindent 6 }}
  endpoints:
    - port: metrics
{{- if or .Values.metrics.scraperNamespace (not .Values.workspaces.networkPolicy) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  namespaceSelector: {{ .Values.watchNamespaces | empty | ternary (dict "any" true) (dict "matchNames" .Values.watchNamespaces) | toJson }}
  selector:
    matchLabels: {app.kubernetes.io/managed-by: agora-operator}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
{{- end }}
{{- if .Values.metrics.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    - name: agora
      rules:
        - alert: AgoraHasNoLeader
          expr: absent(agora_controller_leader == 1)
          for: 5m
          labels: {severity: critical}
          annotations: {summary: "No controller leads, so no workspace starts or suspends."}
        - alert: AgoraReconcilesFail
          expr: sum(rate(agora_controller_reconciles_total{outcome="error"}[5m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations: {summary: "The controller keeps failing. Its log names the step."}
        - alert: AgoraWorkspacesNotReady
          expr: sum(agora_workspaces{ready="false"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations: {summary: "A workspace cannot start. Its Ready condition says why."}
        - alert: AgoraGatewayFails
          expr: sum(rate(agora_gateway_requests_total{status="5xx"}[5m])) / sum(rate(agora_gateway_requests_total[5m])) > 0.05
          for: 10m
          labels: {severity: warning}
          annotations: {summary: "More than 5% of the gateway's replies are server errors."}
{{- end }}
