# Generated from crds/src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workspacepools.agora.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: agora.dev
  names:
    categories:
    - agora
    kind: WorkspacePool
    plural: workspacepools
    shortNames:
    - wsp
    singular: workspacepool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.readyReplicas
      name: Waiting
      type: integer
    - jsonPath: .status.claimedReplicas
      name: Claimed
      type: integer
    - jsonPath: .spec.max
      name: Max
      type: integer
    - jsonPath: .status.missed
      name: Missed
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Workspaces that wait with their browsers started. A cursor claims one, which is
          deleted afterwards.
        properties:
          spec:
            description: How many members wait, and what they are like.
            properties:
              keepAfter:
                default: 10m
                description: >-
                  How long a claimed member outlives its last cursor. It is then deleted with its
                  volume.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero with units, such as 90s, 1h30m or 2d, or never
                  rule: >-
                    self == 'never' || self.matches('^([0-9]{1,6}(ms|s|m|h|d))+$') &&
                    self.matches('[1-9]')
              max:
                default: 50
                description: The most members that it may have, waiting and claimed together.
                maximum: 1000
                minimum: 1
                type: integer
              replicas:
                default: 1
                description: How many members wait, ready. With 0, each claim waits for a member to start.
                maximum: 1000
                minimum: 0
                type: integer
              template:
                default: {}
                description: >-
                  A Workspace's spec, without `forkFrom` or `autonomy`. Its `ttl` counts from the
                  claim. A change replaces the waiting members gradually.
                properties:
                  autonomy:
                    description: The unattended loop.
                    properties:
                      active:
                        default: false
                        description: Work through the queue, if autonomy is switched on for the cluster.
                        type: boolean
                      agent:
                        description: The AgentModule that the workspace is bound to.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      budget:
                        description: Limits on one task.
                        properties:
                          maxNudges:
                            description: Reminders after a turn that ends without `complete_task`.
                            maximum: 100
                            minimum: 0
                            type: integer
                          maxRateLimitRetries:
                            description: Retries after a rate limit.
                            maximum: 100
                            minimum: 0
                            type: integer
                          maxTime:
                            description: Time taken.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration above zero with units, such as 90s, 1h30m or 2d, or never
                              rule: >-
                                self == 'never' || self.matches('^([0-9]{1,6}(ms|s|m|h|d))+$') &&
                                self.matches('[1-9]')
                          maxTurns:
                            description: Prompts sent.
                            maximum: 1000
                            minimum: 1
                            type: integer
                        type: object
                      delivery:
                        description: "With `pullRequest`, Agora pushes each task's branch and opens a draft pull request. Default: `none`."
                        enum:
                        - none
                        - pullRequest
                        type: string
                      hostConnection:
                        description: Where its issues come from.
                        properties:
                          assignee:
                            description: "The account whose issues are the queue. Default: the token's owner. An App needs it."
                            maxLength: 100
                            minLength: 1
                            type: string
                          repository:
                            description: As `owner/name`.
                            maxLength: 200
                            pattern: ^[-._A-Za-z0-9]+/[-._A-Za-z0-9]+$
                            type: string
                          secretName:
                            description: >-
                              A Secret labelled `agora.dev/usable=true`, with the key `token`, or a GitHub
                              App's `appId` and `privateKey`.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          url:
                            description: "The API of GitHub or GitHub Enterprise. Default: GitHub's."
                            maxLength: 2048
                            pattern: ^https?://[^\s/@]+(/\S*)?$
                            type: string
                        required:
                        - repository
                        - secretName
                        type: object
                      policy:
                        description: |-
                          Rules for the agent's permission requests. The first match decides, and no match refuses. With an empty list a
                          person decides. The loop does not start without a list.
                        items:
                          properties:
                            decision:
                              description: What a match does.
                              enum:
                              - allow
                              - deny
                              type: string
                            id:
                              description: Recorded with each decision that the rule makes.
                              maxLength: 64
                              minLength: 1
                              type: string
                            kind:
                              description: The kind of request that it matches.
                              enum:
                              - read
                              - write
                              - execute
                              - network
                              - other
                              type: string
                            scopes:
                              description: "Paths, commands or hosts that it is limited to. Default: all."
                              items:
                                maxLength: 1024
                                minLength: 1
                                type: string
                              maxItems: 64
                              type: array
                          required:
                          - decision
                          - id
                          - kind
                          type: object
                        maxItems: 128
                        type: array
                      pollEvery:
                        description: How often an empty queue is looked at again.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration above zero with units, such as 90s, 1h30m or 2d, or never
                          rule: >-
                            self == 'never' || self.matches('^([0-9]{1,6}(ms|s|m|h|d))+$') &&
                            self.matches('[1-9]')
                      role:
                        description: What the agent is told and which tools it has.
                        properties:
                          prompt:
                            description: Put before a session's first prompt.
                            maxLength: 16384
                            type: string
                          tools:
                            description: |-
                              The only Agora tools that it may call. Default: all, but in a task none that reaches the browser, the desktop
                              or a program.
                            items:
                              maxLength: 64
                              type: string
                            maxItems: 128
                            type: array
                        type: object
                    type: object
                  autostartUrls:
                    description: Tabs to open when the browser starts.
                    items:
                      maxLength: 2048
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                  browserArgs:
                    description: >-
                      Extra Chromium switches, from Agora's list and the chart's
                      `workspaces.allowedBrowserArgs`.
                    items:
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: must be a flag, such as --lang=de
                        rule: self.matches('^--[a-z]')
                      - message: >-
                          may not open a debugging port, move the profile, weaken the sandbox, run a
                          program, leave the display or choose a proxy (for that, set spec.network.proxy)
                        rule: "!self.matches('^--(remote-debugging|remote-allow-origins|user-data-dir|profile-directory|incognito|guest|temp-profile|no-sandbox|no-zygote|single-process|disable-setuid-sandbox|disable-namespace-sandbox|disable-seccomp-filter-sandbox|disable-gpu-sandbox|renderer-cmd-prefix|utility-cmd-prefix|zygote-cmd-prefix|gpu-launcher|browser-subprocess-path|headless|display|ozone-platform|proxy-)')"
                    maxItems: 64
                    type: array
                  budget:
                    default:
                      memoryMb: 2048
                      cpuPercent: 200
                      maxCursors: 16
                      maxTabs: 32
                      maxDepth: 4
                    description: Limits on what it may use.
                    properties:
                      cpuPercent:
                        default: 200
                        description: >-
                          CPU limit of the `desktop` container; 100 is one core. Applies at the next
                          start.
                        maximum: 25600
                        minimum: 10
                        type: integer
                      maxCursors:
                        default: 16
                        description: Live children that one cursor may have.
                        maximum: 1000
                        minimum: 0
                        type: integer
                      maxDepth:
                        default: 4
                        description: Levels in the tree of cursors.
                        maximum: 8
                        minimum: 1
                        type: integer
                      maxTabs:
                        default: 32
                        description: Open tabs.
                        maximum: 1000
                        minimum: 1
                        type: integer
                      memoryMb:
                        default: 2048
                        description: Memory limit of the `desktop` container, in MiB. Applies at the next start.
                        maximum: 1048576
                        minimum: 256
                        type: integer
                    type: object
                  credentials:
                    description: >-
                      Logins that cursors use by name and cannot read. Changes, to their Secrets too,
                      apply at once.
                    items:
                      properties:
                        name:
                          description: "What cursors call it: the `shop` of `shop.password`."
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        origins:
                          description: >-
                            The only sites that get its values, such as `https://shop.example` or
                            `https://*.shop.example:8443`.
                          items:
                            maxLength: 280
                            type: string
                            x-kubernetes-validations:
                            - message: >-
                                must be an origin, such as https://shop.example, http://shop:8080 or
                                https://*.shop.example, with no path or login
                              rule: >-
                                self.matches(r'^(?i)https?://((\*\.[^\s/?#@:*.]+\.)?[^\s/?#@:*]+|\[[\w:.]+\])(:\d{1,5})?/?$')
                          maxItems: 32
                          minItems: 1
                          type: array
                        secretName:
                          description: >-
                            A Secret labelled `agora.dev/usable=true`, with the keys `username`,
                            `password`, `totp` or any others.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                        typed:
                          default: false
                          description: >-
                            Type the real value in place of a stand-in, for a site that hashes or encrypts
                            it in the page.
                          type: boolean
                      required:
                      - name
                      - origins
                      - secretName
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  forkFrom:
                    description: Begin with a copy of another workspace's profile and home.
                    properties:
                      workspace:
                        description: A Workspace in the same namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - workspace
                    type: object
                  freezeOnIdle:
                    default: false
                    description: Stop its programs while it is idle. Any call thaws them.
                    type: boolean
                  height:
                    default: 800
                    description: Screen height in pixels.
                    maximum: 2160
                    minimum: 240
                    type: integer
                  idleAfter:
                    default: 5m
                    description: Time without activity or viewers after which it is idle.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero with units, such as 90s, 1h30m or 2d, or never
                      rule: >-
                        self == 'never' || self.matches('^([0-9]{1,6}(ms|s|m|h|d))+$') &&
                        self.matches('[1-9]')
                  image:
                    description: >-
                      The desktop's image, if the chart's `workspaces.allowedImages` lists it.
                      Applies at the next start.
                    maxLength: 512
                    pattern: ^\S+$
                    type: string
                  layout:
                    default: tile
                    description: How windows are arranged.
                    enum:
                    - tile
                    - max
                    - float
                    type: string
                  modules:
                    description: "The AgentModules that get a container. Default: every enabled one."
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: set
                  network:
                    default:
                      public: true
                      allow: []
                      deny: []
                      direct: false
                    description: >-
                      What it may reach. By default that is the internet and its own `localhost`.
                      Changes apply at once.
                    properties:
                      allow:
                        description: >-
                          Hosts, such as `shop`, `*.corp.example`, `10.2.0.0/16` or `db.team:5432`. A
                          private one needs an entry.
                        items:
                          maxLength: 262
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              must be one host (shop, *.corp.example), address or range (10.2.0.0/16), with a
                              port from 1 to 65535 if you like (db.team:5432), and no scheme, path, space or
                              letters outside ASCII
                            rule: >-
                              self.matches(r'^(?i)((([*][.])?([-a-z0-9_]+[.])*[0-9]*[-a-z_][-a-z0-9_]*[.]?|((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])(/(3[0-2]|[12]?[0-9]))?|[\[](([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,6})?::([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,6})?)(/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))?[\]])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?|(([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,6})?::([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,6})?)(/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))?)$')
                        maxItems: 256
                        type: array
                      deny:
                        description: Hosts that it may not reach, whatever else says that it may.
                        items:
                          maxLength: 262
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              must be one host (shop, *.corp.example), address or range (10.2.0.0/16), with a
                              port from 1 to 65535 if you like (db.team:5432), and no scheme, path, space or
                              letters outside ASCII
                            rule: >-
                              self.matches(r'^(?i)((([*][.])?([-a-z0-9_]+[.])*[0-9]*[-a-z_][-a-z0-9_]*[.]?|((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])(/(3[0-2]|[12]?[0-9]))?|[\[](([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,6})?::([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,6})?)(/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))?[\]])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?|(([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,6})?::([0-9a-f]{1,4}(:[0-9a-f]{1,4}){0,6})?)(/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))?)$')
                        maxItems: 256
                        type: array
                      direct:
                        default: false
                        description: >-
                          Programs use the pod's own network, if the chart's
                          `workspaces.network.allowDirect` permits that.
                        type: boolean
                      proxy:
                        description: "A company's proxy, which is then its way to the internet. Default: the chart's."
                        properties:
                          secretName:
                            description: >-
                              A Secret labelled `agora.dev/usable=true`, with the keys `username` and
                              `password`.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          url:
                            description: Such as `http://proxy.corp:3128`.
                            maxLength: 300
                            type: string
                            x-kubernetes-validations:
                            - message: >-
                                must be an http:// address with only a host and a port, such as
                                http://proxy.corp:3128; its username and password are given apart
                              rule: >-
                                self.matches(r'^(?i)http://([-a-z0-9_.]+|\[[0-9a-f:]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?/?$')
                        required:
                        - url
                        type: object
                      public:
                        default: true
                        description: Whether it may reach the internet. If not, it reaches only what `allow` lists.
                        type: boolean
                    type: object
                  nodeAffinity:
                    description: As in a Pod's `affinity`. The chart's `workspaces.nodeAffinity` holds too.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                          expressions specified by this field, but it may choose a node that violates one or
                          more of the expressions. The node that is most preferred is the one with the
                          greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding "weight"
                          to the sum if the node matches the corresponding matchExpressions; the node(s)
                          with the highest sum are the most preferred.
                        items:
                          description: >-
                            An empty preferred scheduling term matches all objects with implicit weight 0
                            (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is
                            also a no-op).
                          properties:
                            preference:
                              description: A node selector term, associated with the corresponding weight.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            weight:
                              description: >-
                                Weight associated with matching the corresponding nodeSelectorTerm, in the
                                range 1-100.
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the affinity requirements specified by this field are not met at scheduling
                          time, the pod will not be scheduled onto the node. If the affinity requirements
                          specified by this field cease to be met at some point during pod execution (e.g.
                          due to an update), the system may or may not try to eventually evict the pod from
                          its node.
                        properties:
                          nodeSelectorTerms:
                            description: Required. A list of node selector terms. The terms are ORed.
                            items:
                              description: >-
                                A null or empty node selector term matches no objects. The requirements of them
                                are ANDed. The TopologySelectorTerm type implements a subset of the
                                NodeSelectorTerm.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: As in a Pod. The chart's `workspaces.nodeSelector` holds too.
                    type: object
                  profile:
                    description: >-
                      A browser profile that workspaces in this namespace share logins through.
                      Applies at the next start.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  recording:
                    default:
                      video: false
                      keep: 7d
                    description: >-
                      What it keeps of what is done in it. The action log is always on. Changes apply
                      at once.
                    properties:
                      keep:
                        default: 7d
                        description: >-
                          The age at which actions and video are deleted. With `never`, only their limits
                          on size hold.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration above zero with units, such as 90s, 1h30m or 2d, or never
                          rule: >-
                            self == 'never' || self.matches('^([0-9]{1,6}(ms|s|m|h|d))+$') &&
                            self.matches('[1-9]')
                      video:
                        default: false
                        description: Record the screen, and picture each step in a tab that is not on it.
                        type: boolean
                    type: object
                  replicas:
                    default: 1
                    description: >-
                      1 runs on demand. 0 holds it suspended, and calls get 409. Going back to 1
                      starts it.
                    maximum: 1
                    minimum: 0
                    type: integer
                  repository:
                    description: A git repository to check out in its home.
                    properties:
                      author:
                        description: "Whose name is on the commits that agents make. Default: the one that their git has, or else Agora's."
                        properties:
                          email:
                            description: GitHub links a commit to the account that has this address.
                            maxLength: 200
                            pattern: ^[^<>@\x00-\x20]+@[^<>@\x00-\x20]+$
                            type: string
                          name:
                            description: Such as `Shop Robot`.
                            maxLength: 200
                            pattern: ^[^<>\x00-\x1f]*[^<>\x00-\x20][^<>\x00-\x1f]*$
                            type: string
                        required:
                        - email
                        - name
                        type: object
                      branch:
                        description: "Default: the repository's own default branch."
                        maxLength: 255
                        pattern: ^[^-\s]\S*$
                        type: string
                      secretName:
                        description: |-
                          A Secret labelled `agora.dev/usable=true`, with the key `token` and optionally `username`, or a GitHub App's
                          `appId` and `privateKey`.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      url:
                        description: An `http` or `https` address, without credentials.
                        maxLength: 2048
                        pattern: ^https?://[^\s/@]+(/\S*)?$
                        type: string
                    required:
                    - url
                    type: object
                  runtimeClassName:
                    description: >-
                      The pod's RuntimeClass, if the chart's `workspaces.allowedRuntimeClasses` lists
                      it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  sandbox:
                    default: false
                    description: "For untrusted agents: a private profile, no route to private addresses, and the chart's sandbox RuntimeClass."
                    type: boolean
                  start:
                    default: false
                    description: Start once on creation. Otherwise the first call starts it.
                    type: boolean
                  storage:
                    default:
                      size: 5Gi
                      onDelete: Retain
                    description: Its volume.
                    properties:
                      className:
                        description: "The storage class of a new volume. Default: the chart's `workspaces.storageClassName`, or else the cluster's."
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      onDelete:
                        default: Retain
                        description: >-
                          What deleting the Workspace does to the volume. A Workspace made again under
                          the name finds a retained one.
                        enum:
                        - Retain
                        - Delete
                        type: string
                      size:
                        default: 5Gi
                        description: Size of the volume. It can grow if the storage class allows that.
                        pattern: ^[1-9][0-9]{0,5}[MGT]i?$
                        type: string
                    type: object
                  suspendAfter:
                    default: 30m
                    description: Time spent idle after which its pod is removed, or `never`.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero with units, such as 90s, 1h30m or 2d, or never
                      rule: >-
                        self == 'never' || self.matches('^([0-9]{1,6}(ms|s|m|h|d))+$') &&
                        self.matches('[1-9]')
                  tolerations:
                    description: As in a Pod, for taints that the chart's `workspaces.allowedTolerations` lists.
                    items:
                      description: >-
                        The pod this Toleration is attached to tolerates any taint that matches the
                        triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: >-
                            Effect indicates the taint effect to match. Empty means match all taint
                            effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: >-
                            Key is the taint key that the toleration applies to. Empty means match all
                            taint keys. If the key is empty, operator must be Exists; this combination means to
                            match all values and all keys.
                          type: string
                        operator:
                          description: >-
                            Operator represents a key's relationship to the value. Valid operators are
                            Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                            that a pod can tolerate all taints of a particular category.
                          type: string
                        tolerationSeconds:
                          description: >-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                            default, it is not set, which means tolerate the taint forever (do not evict). Zero
                            and negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: >-
                            Value is the taint value the toleration matches to. If the operator is Exists,
                            the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    maxItems: 32
                    type: array
                  ttl:
                    description: >-
                      Age at which the Workspace is deleted. One that a GitOps tool manages is
                      stopped instead.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero with units, such as 90s, 1h30m or 2d, or never
                      rule: >-
                        self == 'never' || self.matches('^([0-9]{1,6}(ms|s|m|h|d))+$') &&
                        self.matches('[1-9]')
                  width:
                    default: 1280
                    description: Screen width in pixels.
                    maximum: 3840
                    minimum: 320
                    type: integer
                type: object
                x-kubernetes-validations:
                - fieldPath: .profile
                  message: "a sandboxed workspace has a private profile: remove profile or sandbox"
                  rule: "!(self.sandbox && has(self.profile))"
                - fieldPath: .forkFrom
                  message: is fixed when the workspace is created
                  rule: >-
                    has(self.forkFrom) == has(oldSelf.forkFrom) && (!has(self.forkFrom) ||
                    self.forkFrom == oldSelf.forkFrom)
                - fieldPath: .profile
                  message: "a fork has its own copy of the profile: remove profile or forkFrom"
                  rule: "!(has(self.forkFrom) && has(self.profile))"
            type: object
            x-kubernetes-validations:
            - fieldPath: .replicas
              message: must not be above spec.max
              rule: self.replicas <= self.max
            - fieldPath: .keepAfter
              message: must be a duration, or finished members would fill the pool for good
              rule: self.keepAfter != 'never'
            - fieldPath: .template.forkFrom
              message: "a pool's members start empty: remove forkFrom, and share logins through a profile"
              rule: "!has(self.template.forkFrom)"
            - fieldPath: .template.autonomy
              message: "a pool's members do nothing until they are claimed: remove autonomy"
              rule: "!has(self.template.autonomy)"
            - fieldPath: .template.replicas
              message: "must be 1, since a held member could not be used: to have none wait, set spec.replicas to 0"
              rule: self.template.replicas == 1
          status:
            description: What the pool is now. Only the controller writes it.
            properties:
              claimedReplicas:
                description: Members that have been claimed, and still exist.
                minimum: 0
                type: integer
              claims:
                description: How many claims have got a member.
                minimum: 0
                type: integer
              conditions:
                description: "`Ready`, which is false while it cannot start members."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              counted:
                description: The serial numbers of the present members whose claims are in `claims`.
                items:
                  minimum: 0
                  type: integer
                type: array
              failure:
                description: Present from when a member cannot start until one has.
                properties:
                  count:
                    description: How many tries in a row have failed.
                    minimum: 0
                    type: integer
                  message:
                    description: What stopped it.
                    type: string
                  reason:
                    description: The member's own reason.
                    type: string
                  retryAt:
                    description: When the next try begins.
                    format: date-time
                    type: string
                  serial:
                    description: The serial number of the last member of the failed try.
                    minimum: 0
                    type: integer
                  template:
                    description: The fingerprint of the template that failed.
                    type: string
                required:
                - count
                - message
                - reason
                - retryAt
                - serial
                - template
                type: object
              made:
                description: The serial number of the latest member.
                minimum: 0
                type: integer
              missed:
                description: How many of those had to wait for it.
                minimum: 0
                type: integer
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              readyReplicas:
                description: Those of them that wait, ready for a claim.
                minimum: 0
                type: integer
              replicas:
                description: Members that nobody has claimed.
                minimum: 0
                type: integer
              startingReplicas:
                description: Unclaimed members that are not ready yet.
                minimum: 0
                type: integer
              updatedReplicas:
                description: Those of the ready ones that have the present template and images.
                minimum: 0
                type: integer
            type: object
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 52
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
        required:
        - spec
        title: WorkspacePool
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
