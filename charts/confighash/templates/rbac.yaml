{{- if .Values.rbac.create }}
{{- $selfManaged := and (eq .Values.tls.mode "selfManaged") (not .Values.observe) }}
{{- $cluster := dict "root" . "namespace" "" }}
{{- $own := dict "root" . "namespace" .Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "confighash.metadata" $cluster | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  {{- if not .Values.watchNamespaces }}
  {{- include "confighash.sourceRules" . | nindent 2 }}
  {{- include "confighash.workloadRules" . | nindent 2 }}
  {{- end }}
  {{- if .Values.policies }}
  {{- include "confighash.policyRules" (dict "root" . "resource" "clusterconfigpolicies") | nindent 2 }}
  {{- end }}
  {{- if include "confighash.servesApi" . }}
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
  {{- if $selfManaged }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ include "confighash.name" . | quote }}]
    verbs: [get, list, watch, patch]
  {{- end }}
---
{{ include "confighash.binding" $cluster }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "confighash.metadata" $own | nindent 2 }}
rules:
  # Its Secrets are created by server-side apply, which RBAC can confine to a name.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "confighash.keySecret" . | quote }}]
    verbs: [get, list, watch{{ if not .Values.key.existingSecret }}, create, patch{{ end }}]
  {{- if $selfManaged }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "confighash.tlsSecret" . | quote }}]
    verbs: [get, list, watch, create, patch]
  {{- end }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [confighash]
    verbs: [get, update]
---
{{ include "confighash.binding" $own }}
{{- if .Values.watchNamespaces }}
{{- range $namespace := concat .Values.watchNamespaces .Values.sharedNamespaces | uniq }}
{{- $watched := dict "root" $ "namespace" $namespace "suffix" "-watch" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "confighash.metadata" $watched | nindent 2 }}
rules:
  {{- include "confighash.sourceRules" $ | nindent 2 }}
  {{- if has $namespace $.Values.watchNamespaces }}
  {{- include "confighash.workloadRules" $ | nindent 2 }}
  {{- end }}
---
{{ include "confighash.binding" $watched }}
{{- end }}
{{- end }}
{{- end }}
