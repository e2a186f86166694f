{{- if and .Values.rbac.create (include "confighash.logsChanges" .) }}
# Kubernetes adds this rule to its role view, and so to edit and admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $labels := dict "rbac.authorization.k8s.io/aggregate-to-view" "true" }}
  {{- include "confighash.metadata" (dict "root" . "namespace" "" "suffix" "-change-viewer" "labels" $labels) | nindent 2 }}
rules:
  - apiGroups: [confighash.dev]
    resources: [configchanges]
    verbs: [get, list, watch]
{{- end }}
