# Kubernetes adds this rule to its role view, and so to edit and admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: confighash-change-viewer
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [confighash.dev]
    resources: [configchanges]
    verbs: [get, list, watch]
