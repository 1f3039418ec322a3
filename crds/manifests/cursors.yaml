# Generated from crds/src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cursors.agora.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: agora.dev
  names:
    categories:
    - agora
    kind: Cursor
    plural: cursors
    singular: cursor
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.workspace
      name: Workspace
      type: string
    - jsonPath: .status.parent
      name: Parent
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.progress.message
      name: Progress
      type: string
    - jsonPath: .status.result
      name: Result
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
          An agent's identity in a workspace. Its token is in the Secret `<name>-token`,
          ready for `envFrom`.
        properties:
          spec:
            description: >-
              What the cursor is for and what it may do. Only `paused` and `credentials` can
              change.
            properties:
              budget:
                description: Limits below the workspace's own.
                properties:
                  maxCursors:
                    description: Live children that it may have.
                    maximum: 1000
                    minimum: 0
                    type: integer
                  maxDepth:
                    description: Levels of cursors that it may have below it.
                    maximum: 8
                    minimum: 0
                    type: integer
                type: object
              credentials:
                description: >-
                  The names of its workspace's credentials that it may use, narrowed to its
                  parent's. It has none in a workspace that it is transferred to.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              goal:
                description: What it should achieve.
                maxLength: 16384
                type: string
              launch:
                description: Have Agora run the agent, once the workspace runs.
                properties:
                  adapter:
                    description: "`command`, or the name of an AgentModule such as `claude` or `codex`."
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  command:
                    description: The program and its arguments, for `command`.
                    items:
                      maxLength: 16384
                      type: string
                    maxItems: 64
                    type: array
                  model:
                    description: The model, for an adapter that has a choice.
                    maxLength: 128
                    type: string
                required:
                - adapter
                type: object
                x-kubernetes-validations:
                - fieldPath: .command
                  message: the command adapter needs a command
                  rule: self.adapter != 'command' || has(self.command) && size(self.command) > 0
              parent:
                description: A Cursor in the same workspace.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              paused:
                default: false
                description: Refuse its calls.
                type: boolean
              permissions:
                description: "What it may do, narrowed to what its parent may. Default: everything except `workspace` and `cdp`."
                items:
                  enum:
                  - desktop
                  - browser
                  - process
                  - spawn
                  - message
                  - workspace
                  - cdp
                  type: string
                maxItems: 7
                type: array
                x-kubernetes-list-type: set
              pool:
                description: >-
                  The WorkspacePool, in the same namespace, of which it claims a member to start
                  in.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              workspace:
                description: >-
                  The Workspace, in the same namespace, that it starts in. Give either this or
                  `pool`.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              worktree:
                description: Give it a git worktree and a range of ports.
                properties:
                  base:
                    description: "Where a new branch starts. Default: `HEAD`."
                    maxLength: 255
                    pattern: ^[^-\s]\S*$
                    type: string
                  branch:
                    description: "The branch to work on. Default: a new one named after the cursor."
                    maxLength: 255
                    pattern: ^[^-\s]\S*$
                    type: string
                  repo:
                    description: "A repository's folder, relative to home. Default: the workspace's checkout."
                    maxLength: 1024
                    minLength: 1
                    type: string
                type: object
            type: object
            x-kubernetes-validations:
            - rule: "has(self.budget) ? has(oldSelf.budget) && self.budget == oldSelf.budget : !has(oldSelf.budget)"
              fieldPath: .budget
              message: "cannot change: delete the Cursor and create it again"
            - rule: "has(self.goal) ? has(oldSelf.goal) && self.goal == oldSelf.goal : !has(oldSelf.goal)"
              fieldPath: .goal
              message: "cannot change: delete the Cursor and create it again"
            - rule: "has(self.launch) ? has(oldSelf.launch) && self.launch == oldSelf.launch : !has(oldSelf.launch)"
              fieldPath: .launch
              message: "cannot change: delete the Cursor and create it again"
            - rule: "has(self.parent) ? has(oldSelf.parent) && self.parent == oldSelf.parent : !has(oldSelf.parent)"
              fieldPath: .parent
              message: "cannot change: delete the Cursor and create it again"
            - rule: "has(self.permissions) ? has(oldSelf.permissions) && self.permissions == oldSelf.permissions : !has(oldSelf.permissions)"
              fieldPath: .permissions
              message: "cannot change: delete the Cursor and create it again"
            - rule: "has(self.pool) ? has(oldSelf.pool) && self.pool == oldSelf.pool : !has(oldSelf.pool)"
              fieldPath: .pool
              message: "cannot change: delete the Cursor and create it again"
            - rule: "has(self.workspace) ? has(oldSelf.workspace) && self.workspace == oldSelf.workspace : !has(oldSelf.workspace)"
              fieldPath: .workspace
              message: "cannot change: delete the Cursor and create it again"
            - rule: "has(self.worktree) ? has(oldSelf.worktree) && self.worktree == oldSelf.worktree : !has(oldSelf.worktree)"
              fieldPath: .worktree
              message: "cannot change: delete the Cursor and create it again"
            - rule: "!(has(self.pool) && has(self.workspace))"
              fieldPath: .pool
              message: "give pool or workspace, not both: a claim gets a workspace of the pool's choosing"
            - rule: has(self.pool) || has(self.workspace)
              fieldPath: .workspace
              reason: FieldValueRequired
              message: name a workspace, or a pool to claim one from
            - rule: "!(has(self.pool) && has(self.parent))"
              fieldPath: .parent
              message: "give pool or parent, not both: a child is in its parent's workspace"
          status:
            description: What the cursor is now. Only the controller writes it.
            properties:
              adapter:
                description: The adapter that Agora launched it with.
                type: string
              color:
                description: The colour of its pointer.
                type: string
              conditions:
                description: "`Ready`, and `CredentialsGranted` if it asks for any."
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
              credentials:
                description: The credentials that it really has.
                items:
                  type: string
                type: array
              displayName:
                description: The name on its pointer.
                type: string
              endedAt:
                description: When it ended.
                format: date-time
                type: string
              issuerUid:
                description: The UID of the Workspace whose key signed its token.
                type: string
              member:
                description: "With `spec.pool`: the member that it claimed."
                type: string
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              parent:
                description: Its parent now, which a transfer changes.
                type: string
              permissions:
                description: What it may really do.
                items:
                  enum:
                  - desktop
                  - browser
                  - process
                  - spawn
                  - message
                  - workspace
                  - cdp
                  type: string
                type: array
              phase:
                description: What it is doing. Over HTTP this is `status`.
                enum:
                - pending
                - running
                - thinking
                - executing
                - waiting
                - blocked
                - needs_human
                - paused
                - done
                - failed
                - cancelled
                type: string
              progress:
                description: Its latest report.
                properties:
                  message:
                    description: In its own words.
                    type: string
                  percent:
                    description: From 0 to 100.
                    maximum: 255
                    minimum: 0
                    type: integer
                required:
                - message
                type: object
              reason:
                description: Why it needs a person, failed or was cancelled.
                type: string
              result:
                description: "What it completed with: any JSON."
                x-kubernetes-preserve-unknown-fields: true
              task:
                description: Whether it works on a task of the unattended loop.
                type: boolean
              tools:
                description: The only tools that it may call, if a role limits them.
                items:
                  type: string
                type: array
              usage:
                description: What a launched agent has used.
                properties:
                  costUsd:
                    description: In US dollars, if the agent reports it.
                    format: double
                    type: number
                  durationMs:
                    description: How long it ran.
                    minimum: 0
                    type: integer
                  inputTokens:
                    description: Tokens that the model read.
                    minimum: 0
                    type: integer
                  outputTokens:
                    description: Tokens that the model wrote.
                    minimum: 0
                    type: integer
                  turns:
                    description: Model turns.
                    minimum: 0
                    type: integer
                type: object
              workspace:
                description: Where it is now, which a transfer changes.
                type: string
            type: object
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
        required:
        - spec
        title: Cursor
        type: object
        x-kubernetes-validations:
        - rule: "!has(self.spec.parent) || self.spec.parent != self.metadata.name"
          fieldPath: .spec.parent
          message: a cursor cannot be its own parent
    served: true
    storage: true
    subresources:
      status: {}
