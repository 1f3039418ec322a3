# A login that one cursor may use and none can read. First make its Secret:
#   kubectl create secret generic shop-login --from-literal=username=ann --from-file=password
#   kubectl label secret shop-login agora.dev/usable=true
apiVersion: agora.dev/v1alpha1
kind: Workspace
metadata:
  name: errands
spec:
  credentials:
    - {name: shop, secretName: shop-login, origins: ["https://shop.example"]}
---
apiVersion: agora.dev/v1alpha1
kind: Cursor
metadata:
  name: errand-runner
spec:
  workspace: errands
  goal: Find out where my order is
  permissions: [browser]
  credentials: [shop]
