# Three desktops that wait with the logins of the profile `work`, and a cursor that claims one of them.
apiVersion: agora.dev/v1alpha1
kind: WorkspacePool
metadata:
  name: browsers
spec:
  replicas: 3
  max: 50
  keepAfter: 10m
  template:
    profile: work
    ttl: 1d
---
apiVersion: agora.dev/v1alpha1
kind: Cursor
metadata:
  name: traveller
spec:
  pool: browsers
  goal: Find the cheapest flight
