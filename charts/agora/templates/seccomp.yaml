{{- if and .Values.seccomp.install .Values.browser.sandbox }}
{{- $this := list . "seccomp" }}
{{- $profile := .Files.Get "files/seccomp.json" | fromJson }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "agora.metadata" $this | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "agora.selector" $this | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {{- include "agora.labels" $this | nindent 8 }}
    spec:
      {{- include "agora.placement" $this | nindent 6 }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      containers:
        - name: install
          image: {{ include "agora.image" (list . "operator") }}
          imagePullPolicy: {{ .Values.images.pullPolicy }}
          # Renamed into place, so that the kubelet never reads half a profile.
          command:
            - sh
            - -ec
            - |
              printenv MODULE_PROFILE > /seccomp/next; mv /seccomp/next /seccomp/module.json
              printenv PROFILE > /seccomp/next; mv /seccomp/next /seccomp/chromium.json
              exec sleep infinity
          env:
            - name: PROFILE
              value: {{ toJson $profile | quote }}
            - name: MODULE_PROFILE
              value: {{ set (deepCopy $profile) "syscalls" (initial $profile.syscalls) | toJson | quote }}
          resources:
            requests: {cpu: 1m, memory: 4Mi}
            limits: {memory: 32Mi}
          # Root owns the kubelet's folder; no capability is needed to write there.
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: seccomp, mountPath: /seccomp}
      volumes:
        - name: seccomp
          hostPath:
            path: {{ trimSuffix "/" .Values.seccomp.kubeletRoot }}/seccomp/agora
            type: DirectoryOrCreate
{{- end }}
