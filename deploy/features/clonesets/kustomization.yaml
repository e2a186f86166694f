# Acts on OpenKruise's CloneSets. Adapt it for other entries of the chart's `workloadKinds`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment, name: confighash }
    patch: |-
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --workload-kinds=apps.kruise.io/v1alpha1/clonesets }
  - target: { kind: ClusterRole, name: confighash }
    patch: |-
      - op: add
        path: /rules/-
        value: { apiGroups: [apps.kruise.io], resources: [clonesets], verbs: [get, list, watch, patch] }
  - target: { kind: ClusterRole, name: confighash-viewer }
    patch: |-
      - op: add
        path: /rules/-
        value: { apiGroups: [confighash.dev], resources: [clonesets, clonesets.apps.kruise.io], verbs: [get, list, watch] }
  - target: { kind: MutatingWebhookConfiguration }
    patch: |-
      - op: add
        path: /webhooks/0/rules/-
        value: { apiGroups: [apps.kruise.io], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [clonesets], scope: Namespaced }
