# Evicts pods that their controller will not replace. It is the chart's `evict: true`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment, name: confighash }
    patch: |-
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --evict=true }
  - target: { kind: ClusterRole, name: confighash }
    patch: |-
      - op: add
        path: /rules/-
        value: { apiGroups: [''], resources: [pods], verbs: [list] }
      - op: add
        path: /rules/-
        value: { apiGroups: [''], resources: [pods/eviction], verbs: [create] }
