# Honours ConfigPolicies and ClusterConfigPolicies. It is the chart's `policies: true`.
# Their CRDs come apart: kubectl apply --server-side -k deploy/crds
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - roles.yaml
patches:
  - target: { kind: Deployment, name: confighash }
    patch: |-
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --policies=true }
  - target: { kind: ClusterRole, name: confighash }
    patch: |-
      - op: add
        path: /rules/-
        value: { apiGroups: [''], resources: [pods], verbs: [list] }
      - op: add
        path: /rules/-
        value: { apiGroups: [confighash.dev], resources: [configpolicies], verbs: [list, watch] }
      - op: add
        path: /rules/-
        value: { apiGroups: [confighash.dev], resources: [configpolicies/status], verbs: [patch] }
      - op: add
        path: /rules/-
        value: { apiGroups: [confighash.dev], resources: [clusterconfigpolicies], verbs: [list, watch] }
      - op: add
        path: /rules/-
        value: { apiGroups: [confighash.dev], resources: [clusterconfigpolicies/status], verbs: [patch] }
