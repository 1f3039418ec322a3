# A sandboxed copy of `demo`, with its logins and files, for an agent that is not trusted with the original.
apiVersion: agora.dev/v1alpha1
kind: Workspace
metadata:
  name: experiment
spec:
  forkFrom: {workspace: demo}
  sandbox: true
  modules: []
  ttl: 4h
  storage: {onDelete: Delete}
