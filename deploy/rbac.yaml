apiVersion: v1
kind: ServiceAccount
metadata:
  name: confighash
  namespace: confighash-system
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: confighash
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
rules:
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch, patch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: confighash
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: confighash
subjects:
  - kind: ServiceAccount
    name: confighash
    namespace: confighash-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: confighash
  namespace: confighash-system
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
rules:
  # Its Secrets are created by server-side apply, which RBAC can confine to a name.
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [confighash-key]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [confighash]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: confighash
  namespace: confighash-system
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: confighash
subjects:
  - kind: ServiceAccount
    name: confighash
    namespace: confighash-system
---
# For callers of the hash API. It grants nothing on the objects themselves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: confighash-viewer
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
rules:
  - apiGroups: [confighash.dev]
    resources: [clusters, configmaps, secrets, deployments, statefulsets, daemonsets]
    verbs: [get, list, watch]
