apiVersion: agora.dev/v1alpha1
kind: Workspace
metadata: {name: demo}
spec:
  # The shop is a Service in this cluster, and a workspace reaches a private host only if it is listed.
  network: {allow: [shop]}
---
apiVersion: agora.dev/v1alpha1
kind: Cursor
metadata: {name: shopper}
spec:
  workspace: demo
  goal: Sign in to the shop and find out where my order is
  permissions: [browser]
