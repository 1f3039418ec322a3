apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    agora.dev/workspace: demo
    app.kubernetes.io/managed-by: agora-operator
  name: workspace-demo
  namespace: team
  ownerReferences:
  - apiVersion: agora.dev/v1alpha1
    controller: true
    kind: Workspace
    name: demo
    uid: uid
spec:
  egress:
  - ports:
    - port: 53
      protocol: UDP
    - port: 53
      protocol: TCP
  - ports:
    - port: 5353
      protocol: UDP
    - port: 5353
      protocol: TCP
    to:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: openshift-dns
  - to:
    - ipBlock:
        cidr: 0.0.0.0/0
        except:
        - 0.0.0.0/8
        - 10.0.0.0/8
        - 100.64.0.0/10
        - 168.63.129.16/32
        - 169.254.0.0/16
        - 172.16.0.0/12
        - 192.0.0.0/24
        - 192.168.0.0/16
        - 198.18.0.0/15
        - 198.51.100.1/32
        - 203.0.113.0/24
        - 224.0.0.0/3
    - ipBlock:
        cidr: 2000::/3
        except:
        - 2001::/23
        - 2001:db8::/32
  - ports:
    - protocol: UDP
    to:
    - ipBlock:
        cidr: 0.0.0.0/0
        except:
        - 0.0.0.0/8
        - 10.0.0.0/8
        - 100.64.0.0/10
        - 168.63.129.16/32
        - 169.254.0.0/16
        - 172.16.0.0/12
        - 192.0.0.0/24
        - 192.168.0.0/16
        - 198.18.0.0/15
        - 198.51.100.1/32
        - 203.0.113.0/24
        - 224.0.0.0/3
    - ipBlock:
        cidr: 2000::/3
        except:
        - 2001::/23
        - 2001:db8::/32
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
          - gateway
        matchLabels:
          app.kubernetes.io/instance: agora
          app.kubernetes.io/name: agora
    ports:
    - port: 7789
      protocol: TCP
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
    ports:
    - port: 9090
      protocol: TCP
  podSelector:
    matchLabels:
      agora.dev/workspace: demo
  policyTypes:
  - Ingress
  - Egress
