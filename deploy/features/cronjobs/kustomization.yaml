# Runs a Job on a change, for CronJobs that ask. It is the chart's `cronJobs: true`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment, name: confighash }
    patch: |-
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --cronjobs=true }
  - target: { kind: ClusterRole, name: confighash }
    patch: |-
      - op: add
        path: /rules/-
        value: { apiGroups: [batch], resources: [cronjobs], verbs: [get, list, watch, patch] }
      - op: add
        path: /rules/-
        value: { apiGroups: [batch], resources: [jobs], verbs: [get, create, delete] }
      - op: add
        path: /rules/-
        value: { apiGroups: [batch], resources: [cronjobs/status], verbs: [patch] }
  - target: { kind: ClusterRole, name: confighash-viewer }
    patch: |-
      - op: add
        path: /rules/-
        value: { apiGroups: [confighash.dev], resources: [cronjobs, cronjobs.batch], verbs: [get, list, watch] }
  - target: { kind: MutatingWebhookConfiguration }
    patch: |-
      - op: add
        path: /webhooks/0/rules/-
        value: { apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [cronjobs], scope: Namespaced }
