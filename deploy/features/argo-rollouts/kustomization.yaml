# Acts on Argo Rollouts. It is the chart's `argoRollouts: true`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment, name: confighash }
    patch: |-
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --argo-rollouts=true }
  - target: { kind: ClusterRole, name: confighash }
    patch: |-
      - op: add
        path: /rules/-
        value: { apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch, patch] }
  - target: { kind: ClusterRole, name: confighash-viewer }
    patch: |-
      - op: add
        path: /rules/-
        value: { apiGroups: [confighash.dev], resources: [rollouts, rollouts.argoproj.io], verbs: [get, list, watch] }
  - target: { kind: MutatingWebhookConfiguration }
    patch: |-
      - op: add
        path: /webhooks/0/rules/-
        value: { apiGroups: [argoproj.io], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [rollouts], scope: Namespaced }
