# Generated from crds/src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentmodules.agora.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: agora.dev
  names:
    categories:
    - agora
    kind: AgentModule
    plural: agentmodules
    singular: agentmodule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.enabled
      name: Enabled
      type: boolean
    - jsonPath: .spec.image
      name: Image
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An agent program. Each workspace that uses it runs it in a container of its own.
        properties:
          spec:
            description: The image, and how to run the agent in it.
            properties:
              acp:
                description: The command that speaks ACP on its standard input and output.
                properties:
                  command:
                    description: The program and its arguments.
                    items:
                      maxLength: 4096
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                  mode:
                    description: "The ACP mode to put each session in: the one in which the agent asks before it acts."
                    maxLength: 128
                    type: string
                  startTimeout:
                    description: "How long it may take to open a session. Default: 90s."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero with units, such as 90s, 1h30m or 2d, or never
                      rule: >-
                        self == 'never' || self.matches('^([0-9]{1,6}(ms|s|m|h|d))+$') &&
                        self.matches('[1-9]')
                required:
                - command
                type: object
              displayName:
                description: Its name in the dashboard.
                maxLength: 128
                type: string
              enabled:
                default: false
                description: Whether workspaces get it at their next start.
                type: boolean
              env:
                additionalProperties:
                  type: string
                description: >-
                  Environment variables of its programs. Model keys are kept from them, as with
                  `secretName`.
                type: object
              image:
                description: "Any Linux image: the runner is copied in. It runs as user 1000 on a read-only root."
                maxLength: 512
                pattern: ^\S+$
                type: string
              launch:
                description: The command that works on one goal and exits.
                properties:
                  command:
                    description: The program and its arguments.
                    items:
                      maxLength: 4096
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                  style:
                    default: plain
                    description: >-
                      Which flags Agora adds, and how it reads the output. With `plain` the program
                      reads its environment.
                    enum:
                    - plain
                    - claude
                    - codex
                    type: string
                required:
                - command
                type: object
              login:
                description: The command that signs in to a subscription.
                properties:
                  command:
                    description: The program and its arguments.
                    items:
                      maxLength: 4096
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                  token:
                    description: For a command that takes a pasted code and prints a token instead of storing it.
                    properties:
                      prefix:
                        description: What the token starts with.
                        maxLength: 64
                        minLength: 4
                        type: string
                      variable:
                        description: The variable that the agent reads it from.
                        maxLength: 128
                        pattern: ^[A-Z_][A-Z0-9_]*$
                        type: string
                    required:
                    - prefix
                    - variable
                    type: object
                required:
                - command
                type: object
              memoryMb:
                default: 2048
                description: Memory limit of its container, in MiB.
                maximum: 1048576
                minimum: 32
                type: integer
              secretName:
                description: |-
                  A Secret in the workspace's namespace, labelled `agora.dev/usable=true`. Its keys become variables of this
                  container alone, but for Claude's and Codex's model keys, which the pod-agent adds to their requests.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
            required:
            - image
            type: object
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 56
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
        required:
        - spec
        title: AgentModule
        type: object
    served: true
    storage: true
