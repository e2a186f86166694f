# Lets workloads pin their ConfigMaps. It is the chart's `pinning: [configmaps]`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment, name: confighash }
    patch: |-
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --pinning=configmaps }
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --snapshot-grace=10m }
  - target: { kind: ClusterRole, name: confighash }
    patch: |-
      - op: add
        path: /rules/-
        value: { apiGroups: [''], resources: [configmaps], verbs: [create, patch, delete] }
      - op: add
        path: /rules/-
        value: { apiGroups: [''], resources: [pods], verbs: [list, watch] }
      - op: add
        path: /rules/-
        value: { apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [list] }
  - target: { kind: FlowSchema }
    patch: |-
      - op: add
        path: /spec/rules/0/resourceRules/-
        value: { verbs: [create], apiGroups: [''], resources: [configmaps], namespaces: ['*'] }
      - op: add
        path: /spec/rules/0/resourceRules/-
        value: { verbs: [get], apiGroups: ['*'], resources: ['*'], namespaces: ['*'] }
  - target: { kind: MutatingWebhookConfiguration }
    patch: |-
      - op: add
        path: /webhooks/1/rules
        value:
          - { apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced }
