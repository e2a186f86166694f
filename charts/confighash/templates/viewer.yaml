{{- if and .Values.rbac.create (include "confighash.servesApi" .) }}
# For callers of the hash API. It grants nothing on the objects themselves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "confighash.metadata" (dict "root" . "namespace" "" "suffix" "-viewer") | nindent 2 }}
rules:
  - apiGroups: [confighash.dev]
    resources: [clusters, configmaps, secrets, deployments, statefulsets, daemonsets]
    verbs: [get, list, watch]
  {{- range include "confighash.moreKinds" . | fromJsonArray }}
  - apiGroups: [confighash.dev]
    resources: [{{ last . | quote }}, {{ printf "%s.%s" (last .) (first .) | quote }}]
    verbs: [get, list, watch]
  {{- end }}
{{- end }}
