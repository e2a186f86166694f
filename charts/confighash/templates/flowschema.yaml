{{- /* With --reuse-values, a release from before this value existed has none of it. */}}
{{- $flow := .Values.flowSchema | default dict }}
{{- if dig "enabled" true $flow }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "confighash.metadata" (dict "root" . "namespace" "") | nindent 2 }}
spec:
  matchingPrecedence: {{ $flow.matchingPrecedence | default 1000 }}
  priorityLevelConfiguration:
    name: {{ $flow.priorityLevel | default "workload-high" | quote }}
  distinguisherMethod:
    type: ByNamespace
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ include "confighash.serviceAccount" . | quote }}
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - verbs: [get, list, watch]
          apiGroups: ['']
          resources: [configmaps, secrets, namespaces]
          namespaces: ['*']
          clusterScope: true
        - verbs: [get, create, update]
          apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: ['*']
        {{- if .Values.csi }}
        - verbs: [list]
          apiGroups: [secrets-store.csi.x-k8s.io]
          resources: [secretproviderclasspodstatuses]
          namespaces: ['*']
        {{- end }}
        {{- if .Values.pinning }}
        - verbs: [create]
          apiGroups: ['']
          resources: [configmaps]
          namespaces: ['*']
        - verbs: [get]
          apiGroups: ['*']
          resources: ['*']
          namespaces: ['*']
        {{- end }}
{{- end }}
