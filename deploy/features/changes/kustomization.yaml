# Keeps a log of changes. It is the chart's `changes: true`.
# Its CRD comes apart: kubectl apply --server-side -k deploy/crds
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - role.yaml
patches:
  - target: { kind: Deployment, name: confighash }
    patch: |-
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --changes=true }
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --changes-retention=30d }
  - target: { kind: ClusterRole, name: confighash }
    patch: |-
      - op: add
        path: /rules/-
        value: { apiGroups: [confighash.dev], resources: [configchanges], verbs: [list, create, patch, delete] }
