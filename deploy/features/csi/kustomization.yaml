# Rolls when a Secrets Store CSI volume is rotated. It is the chart's `csi: true`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment, name: confighash }
    patch: |-
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --csi=true }
  - target: { kind: ClusterRole, name: confighash }
    patch: |-
      - op: add
        path: /rules/-
        value: { apiGroups: [secrets-store.csi.x-k8s.io], resources: [secretproviderclasspodstatuses], verbs: [list, watch] }
  - target: { kind: FlowSchema }
    patch: |-
      - op: add
        path: /spec/rules/0/resourceRules/-
        value: { verbs: [list], apiGroups: [secrets-store.csi.x-k8s.io], resources: [secretproviderclasspodstatuses], namespaces: ['*'] }
