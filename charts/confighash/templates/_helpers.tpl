{{/* Short enough for the suffixes that other objects add. */}}
{{- define "confighash.name" -}}
{{- $derived := ternary .Release.Name (printf "%s-confighash" .Release.Name) (contains "confighash" .Release.Name) -}}
{{- .Values.fullnameOverride | default $derived | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* The commands find an installation by app.kubernetes.io/name, so it cannot be overridden. */}}
{{- define "confighash.selector" -}}
app.kubernetes.io/name: confighash
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "confighash.labels" -}}
{{- $own := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/managed-by" .Release.Service -}}
{{- merge (include "confighash.selector" . | fromYaml) $own .Values.commonLabels | toYaml -}}
{{- end -}}

{{/* Takes root, and optionally suffix, labels, and namespace ("" for a cluster-scoped object). */}}
{{- define "confighash.metadata" -}}
name: {{ printf "%s%s" (include "confighash.name" .root) (.suffix | default "") | quote }}
{{- with ternary .namespace .root.Release.Namespace (hasKey . "namespace") }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- merge (include "confighash.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{- define "confighash.image" -}}
{{- with .Values.image -}}
{{- if .digest -}}
{{ .repository }}@{{ .digest }}
{{- else -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "confighash.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "confighash.name" .) -}}
{{- end -}}

{{- define "confighash.keySecret" -}}
{{- .Values.key.existingSecret | default "confighash-key" -}}
{{- end -}}

{{/* Each mode has a Secret of its own, so that a change of mode never leaves two writers on one. */}}
{{- define "confighash.tlsSecret" -}}
{{- if eq .Values.tls.mode "existingSecret" -}}
{{ .Values.tls.existingSecret.name }}
{{- else -}}
{{ include "confighash.name" . }}{{ ternary "-tls" "-managed-tls" (eq .Values.tls.mode "certManager") }}
{{- end -}}
{{- end -}}

{{/* Comma-separated. The API server checks the first. */}}
{{- define "confighash.dnsNames" -}}
{{- $service := printf "%s.%s.svc" (include "confighash.name" .) .Release.Namespace -}}
{{- concat (list $service (printf "%s.cluster.local" $service)) .Values.tls.extraDnsNames | uniq | join "," -}}
{{- end -}}

{{/* Takes root and namespace, as confighash.metadata does. Binds the role of the same name. */}}
{{- define "confighash.binding" -}}
{{- $kind := ternary "ClusterRole" "Role" (eq .namespace "") -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "confighash.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ (include "confighash.metadata" . | fromYaml).name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "confighash.serviceAccount" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}

{{/* Each of these two is empty for no. An observer logs changes, and has no hash API. */}}
{{- define "confighash.logsChanges" -}}
{{- if or .Values.changes .Values.observe }}true{{ end }}
{{- end -}}
{{- define "confighash.servesApi" -}}
{{- if and .Values.api.enabled (not .Values.observe) }}true{{ end }}
{{- end -}}

{{/* A change is logged in the namespace of its source. */}}
{{- define "confighash.sourceRules" -}}
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, list, watch]
{{- if include "confighash.logsChanges" . }}
- apiGroups: [confighash.dev]
  resources: [configchanges]
  verbs: [list, create, patch, delete]
{{- end }}
{{- end -}}

{{/* The optional kinds of workload that are on, as a JSON list of [group, version, resource]. */}}
{{- define "confighash.moreKinds" -}}
{{- $kinds := list }}
{{- if .Values.argoRollouts }}{{ $kinds = append $kinds (list "argoproj.io" "v1alpha1" "rollouts") }}{{ end }}
{{- if .Values.cronJobs }}{{ $kinds = append $kinds (list "batch" "v1" "cronjobs") }}{{ end }}
{{- range .Values.workloadKinds }}{{ $kinds = append $kinds (splitList "=" . | first | splitList "/") }}{{ end }}
{{- toJson $kinds }}
{{- end -}}

{{/* Takes root and resource. */}}
{{- define "confighash.policyRules" -}}
- apiGroups: [confighash.dev]
  resources: [{{ .resource }}]
  verbs: [list, watch]
{{- if not .root.Values.observe }}
- apiGroups: [confighash.dev]
  resources: [{{ .resource }}/status]
  verbs: [patch]
{{- end }}
{{- end -}}

{{- define "confighash.workloadRules" -}}
{{- $verbs := ternary "[get, list, watch, patch]" "[get, list, watch]" (not .Values.observe) -}}
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets]
  verbs: {{ $verbs }}
{{- range include "confighash.moreKinds" . | fromJsonArray }}
- apiGroups: [{{ first . | quote }}]
  resources: [{{ last . | quote }}]
  verbs: {{ $verbs }}
{{- end }}
{{- if .Values.policies }}
{{ include "confighash.policyRules" (dict "root" . "resource" "configpolicies") }}
{{- end }}
{{- if not .Values.observe }}
{{- include "confighash.actingRules" . }}
{{- end }}
{{- end -}}

{{/* What an observer does without. */}}
{{- define "confighash.actingRules" -}}
{{- if .Values.cronJobs }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, create, delete]
- apiGroups: [batch]
  resources: [cronjobs/status]
  verbs: [patch]
{{- end }}
{{- if .Values.csi }}
- apiGroups: [secrets-store.csi.x-k8s.io]
  resources: [secretproviderclasspodstatuses]
  verbs: [list, watch]
{{- end }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- if .Values.pinning }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create, patch, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, controllerrevisions]
  verbs: [list]
{{- end }}
{{- if or .Values.evict .Values.maxConcurrentRollouts .Values.policies }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}
{{- if .Values.evict }}
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
{{- end }}
{{- end -}}

{{/* What the webhooks have in common. */}}
{{- define "confighash.webhook" -}}
clientConfig:
  service:
    name: {{ include "confighash.name" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
    port: 9443
    path: /mutate
  {{- /* Absent otherwise: even an empty one would be fought over with whoever injects it. */}}
  {{- if and (eq .Values.tls.mode "existingSecret") .Values.tls.existingSecret.caBundle }}
  caBundle: {{ b64enc .Values.tls.existingSecret.caBundle }}
  {{- end }}
namespaceSelector:
  matchLabels:
    confighash.dev/enabled: "true"
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ list .Release.Namespace "kube-system" | toJson }}
    {{- with .Values.watchNamespaces }}
    - key: kubernetes.io/metadata.name
      operator: In
      values: {{ toJson . }}
    {{- end }}
admissionReviewVersions: [v1]
timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
{{- end -}}
