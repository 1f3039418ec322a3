# A larger screen, logins shared through the profile `work`, and a volume that goes with the Workspace.
apiVersion: agora.dev/v1alpha1
kind: Workspace
metadata:
  name: research
spec:
  width: 1920
  height: 1080
  layout: max
  profile: work
  idleAfter: 90s
  suspendAfter: 1h30m
  freezeOnIdle: true
  ttl: 2d
  budget: {memoryMb: 4096, cpuPercent: 400, maxCursors: 8, maxTabs: 16, maxDepth: 2}
  browserArgs: [--lang=de]
  storage: {size: 10Gi, onDelete: Delete}
