{{- if .Values.policies }}
{{- if .Values.rbac.create }}
{{- $to := "rbac.authorization.k8s.io/aggregate-to" }}
---
# Kubernetes adds these rules to its roles admin, edit and view.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $labels := dict (printf "%s-admin" $to) "true" (printf "%s-edit" $to) "true" }}
  {{- include "confighash.metadata" (dict "root" . "namespace" "" "suffix" "-policy-editor" "labels" $labels) | nindent 2 }}
rules:
  - apiGroups: [confighash.dev]
    resources: [configpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $labels := dict (printf "%s-view" $to) "true" }}
  {{- include "confighash.metadata" (dict "root" . "namespace" "" "suffix" "-policy-viewer" "labels" $labels) | nindent 2 }}
rules:
  - apiGroups: [confighash.dev]
    resources: [configpolicies]
    verbs: [get, list, watch]
{{- end }}
{{- end }}
