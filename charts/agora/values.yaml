images:
  # An empty tag means the chart's appVersion.
  operator: {repository: agora-operator, tag: ""}
  podAgent: {repository: agora-pod-agent, tag: ""}
  desktop: {repository: agora-desktop, tag: ""}
  pullPolicy: IfNotPresent
  # Names of Secrets. Workspace pods look for the same names in their own namespace.
  pullSecrets: []
  # The processors that the images were built for. Agora's pods run only on nodes that have one of them.
  architectures: [amd64, arm64]
  # Keeps the workspaces' two images on every node that may run one, so that no first start waits for a pull.
  prepull: false

# The user and group that Agora's pods run as. null leaves them, and the volumes' group, to the cluster's admission.
userId: 1000

# Adds a SecurityContextConstraints, and leaves user ids to OpenShift. null means: if the cluster has that resource type.
openshift: null

# Lifts the 30 s limit of Google's load balancers, with a BackendConfig for the Ingress or a GCPBackendPolicy for the
# HTTPRoute. null means: if the cluster has that resource type.
gke: null

# Namespaces whose Workspaces and Cursors are served. Empty means all of them.
watchNamespaces: []

# Turn off if something else applies crds/manifests, such as another release in this cluster.
crds:
  install: true

browser:
  # Chromium's own sandbox, and the namespace that holds programs to the network rules. Both need the seccomp profiles
  # below. Turning it off shows in every Workspace's status.
  sandbox: true

# The seccomp profiles that Chromium's sandbox and the programs' network need, copied to every node by a DaemonSet.
seccomp:
  install: true
  kubeletRoot: /var/lib/kubelet
  nodeSelector: {}
  tolerations:
    - operator: Exists
  # Empty means a PriorityClass of the chart's own, which gets the DaemonSet onto a node that is full.
  priorityClassName: ""

workspaces:
  # The storage class of a workspace that names none. Empty means the cluster's default.
  storageClassName: ""
  # What each container requests, as a share of its limit. The desktop also requests the memory that it used in its last run.
  requests: {cpuPercent: 2, memoryPercent: 25}
  # How many MiB the programs of one container may keep in /tmp. Kubernetes replaces a pod that goes over it.
  scratchMb: 4096
  # Where workspaces run, as in a Pod. A Workspace's own `nodeSelector` and `nodeAffinity` can only narrow this.
  nodeSelector: {}
  nodeAffinity: {}
  tolerations: []
  # Keys of taints that `spec.tolerations` may name. A trailing * matches any ending.
  allowedTolerations: []
  priorityClassName: ""
  # For workspace pods. A mesh's sidecar would turn the gateway away, and lend its identity to agents.
  podLabels:
    sidecar.istio.io/inject: "false"
    istio.io/dataplane-mode: none
  podAnnotations:
    linkerd.io/inject: disabled
  # Desktop images that `spec.image` may name. A trailing * matches any ending.
  allowedImages: []
  # RuntimeClasses that `spec.runtimeClassName` may name.
  allowedRuntimeClasses: []
  # Chromium switches that `spec.browserArgs` may name beyond Agora's own list, such as --enable-features.
  allowedBrowserArgs: []
  # How many workspaces agents may create or fork in one namespace.
  agentQuota: 20
  # Gives every workspace a NetworkPolicy, as a second layer. Only the gateway and the controller may then reach its pod.
  networkPolicy: true
  network:
    # Hosts that every workspace may reach, and that none may, as in a Workspace's `spec.network`. `deny` wins.
    allow: []
    deny: []
    # Whether a Workspace may give its programs the pod's own network, with `spec.network.direct`.
    allowDirect: false
    # A company's proxy: the way to the internet for OIDC, the webhook, and workspaces that name none of their own.
    proxy:
      url: ""
      # A Secret in the release's namespace with the keys `username` and `password`.
      secretName: ""
      # Hosts that OIDC and the webhook reach without it, as in NO_PROXY. Services and private addresses need no entry.
      noProxy: []
    # A ConfigMap in the release's namespace whose key `ca.crt` holds private certificate authorities, which workspaces,
    # OIDC and the webhook then trust beside the public ones.
    caConfigMap: ""
    # Rules to add to every workspace's NetworkPolicy, as in its `egress` and `ingress`.
    extraEgress: []
    extraIngress: []
  # stun:// and turn:// URLs for WebRTC.
  iceServers: []
  # A Secret in the release's namespace whose key `secret` the TURN servers share. Short-lived passwords are made with it.
  turnSecretName: ""
  sandbox:
    # Treat every workspace as `sandbox: true`.
    force: false
    runtimeClassName: ""
    # The cluster's own ranges, if any is public. They count as private for every workspace, sandbox or not.
    blockedCidrs: []

autonomy:
  # true or false overrides the switch in the API and the dashboard.
  enabled: null
  # Whether workspaces may ask GitHub for their queues.
  forge: true

# Offers a scripted test agent.
development: false

# The AgentModules that ship with the chart. Build their images from images/modules. Each takes `image`, `secretName`,
# `env`, `memoryMb` and `enabled`. Without `enabled` a module starts off, and an upgrade leaves its switch as it is.
# Of several releases in a cluster, only the oldest installs them.
modules:
  claude: {image: agora-claude}
  codex: {image: agora-codex}
  cursor: {image: agora-cursor}
  # Only with `development`.
  test-agent-scripted: {image: "localhost/agora-example:latest", enabled: true}

controller:
  replicas: 1
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {cpu: "2", memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

gateway:
  replicas: 2
  # Where people reach the gateway. Defaults to the Ingress or HTTPRoute host. Set it if TLS ends in front of those.
  publicUrl: ""
  # How long the proxies in front of the gateway let a reply take, from 20s to 10m. Every call is answered sooner.
  longestReply: 10m
  # The namespace of a workspace id that names none.
  defaultNamespace: default
  # Audiences that a Kubernetes token may have. Empty means the API server's own.
  tokenAudiences: []
  # How long a person stays signed in.
  sessionLife: 8h
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {cpu: "2", memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

# Sign-in for people. Register <publicUrl>/auth/callback with the provider.
oidc:
  issuer: ""
  clientId: ""
  # A Secret with the key `client-secret`. Leave empty for a public client.
  secretName: ""
  # A ConfigMap with the key `ca.crt`, for a provider with a private certificate authority.
  caConfigMap: ""
  scopes: [openid, email, profile]
  # An address counts only if the provider says `email_verified: true`. Otherwise use `sub`, or `oid` for Entra.
  usernameClaim: email
  groupsClaim: groups
  # Put before user and group names when RBAC is asked about them.
  prefix: "oidc:"

# Called when an agent asks for a person.
webhook:
  url: ""
  # A Secret with the key `signing-key`. Required with `url`.
  secretName: ""

tracing:
  # An OpenTelemetry collector that takes OTLP over HTTP, such as http://collector.observability:4318.
  otlpEndpoint: ""

# The gateway's Service.
service:
  type: ClusterIP
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # These add to and override the chart's own, which lift the limits of ingress-nginx and OpenShift's router.
  annotations: {}
  # As in an Ingress: [{hosts: [agora.example.com], secretName: agora-tls}]
  tls: []

httpRoute:
  enabled: false
  host: ""
  parentRefs: []
  # Streams have no end, and Envoy's default would cut them after 15 s. This default is left out for GKE's Gateway, which refuses it.
  timeouts: {request: 0s}

metrics:
  # Where Prometheus runs. Without it, NetworkPolicy keeps it from workspace pods' metrics.
  scraperNamespace: ""
  # These two need the Prometheus operator's resource types.
  serviceMonitor: false
  alerts: false
  labels: {}

logs:
  level: info
