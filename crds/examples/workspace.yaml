# A desktop and one agent's identity in it. Nothing runs until the agent's first call.
apiVersion: agora.dev/v1alpha1
kind: Workspace
metadata:
  name: demo
---
apiVersion: agora.dev/v1alpha1
kind: Cursor
metadata:
  name: shopper
spec:
  workspace: demo
  goal: Find the cheapest flight
  permissions: [browser, message]
