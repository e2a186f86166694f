# Generated from src/policy/spec.ts by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configpolicies.confighash.dev
spec:
  group: confighash.dev
  scope: Namespaced
  names:
    kind: ConfigPolicy
    plural: configpolicies
    singular: configpolicy
    shortNames:
      - cfgpol
    categories:
      - confighash
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Hold
          type: boolean
          jsonPath: .spec.hold
        - name: Window
          type: string
          jsonPath: .spec.window
        - name: Pin
          type: boolean
          jsonPath: .spec.pin
        - name: Waves
          type: integer
          jsonPath: .spec.maxConcurrentRollouts
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: Says when and how confighash rolls the workloads of this namespace. A workload's own annotations win over it.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                selector:
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      maxProperties: 32
                      description: Labels that must have these values.
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)$
                            description: The label.
                          operator:
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            type: string
                            description: How the label is tested.
                          values:
                            type: array
                            items:
                              type: string
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            maxItems: 256
                            description: 'For In and NotIn: the values.'
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values, and the other operators take none
                      maxItems: 32
                      description: Tests of labels that must all pass.
                  x-kubernetes-map-type: atomic
                  description: Selects workloads by their own labels, not their pods'. Absent is all.
                hold:
                  type: boolean
                  description: If true, no workload rolls for config alone. Deploys go on.
                window:
                  type: string
                  maxLength: 200
                  pattern: ^([-*/,#?0-9A-Za-z]+ +){5}([-+/\w]+ +)?(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                  description: When rolls may start, as CRON [ZONE] DURATION, such as "0 2 * * 1-5 Europe/Berlin 2h".
                minInterval:
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                  description: The least time between two rolls of one workload, such as 30m.
                order:
                  type: integer
                  minimum: 0
                  maximum: 1000
                  description: A workload takes a change only once the readers of a lower order in its namespace have proven it.
                soak:
                  type: string
                  maxLength: 64
                  pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                  description: How long all pods must have been available before new config counts as proven, such as 5m.
                pin:
                  type: boolean
                  description: If true, pods read snapshots of their ConfigMaps, so that a change can be taken back. The server needs --pinning.
                onFailure:
                  enum:
                    - rollback
                    - none
                  type: string
                  description: What to do when the rollout of a pinned workload fails on new config.
                maxConcurrentRollouts:
                  type: integer
                  minimum: 0
                  maximum: 10000
                  description: Rolls these workloads in waves of this size, counted in each namespace. 0 sets no limit of its own. The server's --max-concurrent-rollouts holds as well.
                ignoreSources:
                  type: array
                  items:
                    type: string
                    maxLength: 317
                    pattern: ^(configmap|secret|secretproviderclass|\*)\/[-.a-z0-9*]+(:[-._a-zA-Z0-9*]+)?$
                  maxItems: 256
                  description: Sources that roll nothing, each as kind/name[:key] with * as a wildcard, such as configmap/ca-*.
                reloadSources:
                  type: array
                  items:
                    type: string
                    maxLength: 263
                    pattern: ^(configmap|secret|\*)\/[-.a-z0-9*]+$
                  maxItems: 256
                  description: Sources whose files the programs read again by themselves, such as configmap/rules. Only keys in variables or subPath mounts still roll.
                notify:
                  type: object
                  properties:
                    secretName:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: A Secret in this namespace with the URL under the key "url". The server's --notify-hosts must have its host.
                    format:
                      enum:
                        - slack
                        - teams
                        - gchat
                        - json
                      type: string
                      description: 'What the receiver takes. Absent is json: CloudEvents.'
                  required:
                    - secretName
                  description: Where to post a notice of each change that these workloads take.
              description: The settings. No field has a default.
            status:
              type: object
              description: What the leader has found.
              properties:
                observedGeneration:
                  type: integer
                  description: The generation that it has checked.
                  format: int64
                conditions:
                  type: array
                  description: Ready is True if every field can be used.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                        description: Ready.
                      status:
                        type: string
                        description: True, False or Unknown.
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                      reason:
                        type: string
                        description: The first problem in one word, or Accepted.
                      message:
                        type: string
                        description: Every problem, in words.
                      observedGeneration:
                        type: integer
                        description: The generation that this is about.
                        format: int64
                      lastTransitionTime:
                        type: string
                        description: When the status last changed.
                        format: date-time
