apiVersion: agora.dev/v1alpha1
kind: Workspace
metadata: {name: demo}
spec: {}
---
apiVersion: agora.dev/v1alpha1
kind: Cursor
metadata: {name: shopper}
spec:
  workspace: demo
  goal: Sign in to the shop and find out where my order is
  permissions: [browser]
