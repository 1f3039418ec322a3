apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    agora.dev/keeper: work
    app.kubernetes.io/managed-by: agora-operator
  name: keeper-work
  namespace: team
  ownerReferences:
  - apiVersion: v1
    controller: true
    kind: PersistentVolumeClaim
    name: profile-work
    uid: claim
spec:
  ingress:
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: agora-system
      podSelector:
        matchExpressions:
        - key: app.kubernetes.io/component
          operator: In
          values:
          - controller
        matchLabels:
          app.kubernetes.io/instance: agora
          app.kubernetes.io/name: agora
    - podSelector:
        matchLabels:
          agora.dev/profile: work
          app.kubernetes.io/managed-by: agora-operator
    ports:
    - port: 7789
      protocol: TCP
  podSelector:
    matchLabels:
      agora.dev/keeper: work
      app.kubernetes.io/managed-by: agora-operator
  policyTypes:
  - Ingress
  - Egress
