apiVersion: v1
kind: Pod
metadata:
  annotations:
    agora.dev/spec: e67d66810f
    cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    cost: b
  labels:
    agora.dev/keeper: work
    app.kubernetes.io/managed-by: agora-operator
    team: a
  name: keeper-work-0
  namespace: team
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: PersistentVolumeClaim
    name: profile-work
    uid: claim
spec:
  automountServiceAccountToken: false
  containers:
  - command:
    - agora-keeper
    image: agora-pod-agent
    imagePullPolicy: IfNotPresent
    livenessProbe:
      failureThreshold: 6
      httpGet:
        path: /livez
        port: 9090
      initialDelaySeconds: 3
      periodSeconds: 10
      timeoutSeconds: 10
    name: keeper
    ports:
    - containerPort: 7789
      name: link
    - containerPort: 9090
      name: probes
    resources:
      limits:
        cpu: 500m
        ephemeral-storage: 128Mi
        memory: 256Mi
      requests:
        cpu: 10m
        ephemeral-storage: 8Mi
        memory: 64Mi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /etc/agora
      name: key
      readOnly: true
    - mountPath: /var/lib/agora
      name: profile
  enableServiceLinks: false
  imagePullSecrets:
  - name: registry
  nodeSelector:
    kubernetes.io/os: linux
  priorityClassName: desks
  securityContext:
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    runAsGroup: 1000
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile:
      type: RuntimeDefault
  serviceAccountName: agora-workspace
  terminationGracePeriodSeconds: 5
  tolerations: []
  volumes:
  - name: profile
    persistentVolumeClaim:
      claimName: profile-work
  - name: key
    secret:
      secretName: keeper-work-key-2d181a11f3
