# Kubernetes adds these rules to its roles admin, edit and view.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: confighash-policy-editor
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
rules:
  - apiGroups: [confighash.dev]
    resources: [configpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: confighash-policy-viewer
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [confighash.dev]
    resources: [configpolicies]
    verbs: [get, list, watch]
