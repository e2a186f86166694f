{{- if not .Values.observe }}
{{- $name := include "confighash.name" . }}
{{- /* AKS would edit the namespaceSelector, and the next server-side apply would conflict. */}}
{{- $annotations := merge (deepCopy .Values.webhook.annotations) (dict "admissions.enforcer/disabled" "true") }}
{{- if eq .Values.tls.mode "certManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "confighash.metadata" (dict "root" . "namespace" "") | nindent 2 }}
  annotations:
    {{- toYaml $annotations | nindent 4 }}
webhooks:
  - name: stamp.confighash.dev
    {{- include "confighash.webhook" . | nindent 4 }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, statefulsets, daemonsets]
        scope: Namespaced
      {{- range include "confighash.moreKinds" . | fromJsonArray }}
      - apiGroups: [{{ first . | quote }}]
        apiVersions: [{{ index . 1 | quote }}]
        operations: [CREATE, UPDATE]
        resources: [{{ last . | quote }}]
        scope: Namespaced
      {{- end }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    sideEffects: None
    reinvocationPolicy: IfNeeded
  # Without pinning this entry has no rules, so it is never called. It stays because whoever sets
  # its caBundle owns a part of it, and a server-side apply could then remove only the rest.
  - name: pin.confighash.dev
    {{- include "confighash.webhook" . | nindent 4 }}
    {{- if .Values.pinning }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
    {{- end }}
    matchConditions:
      - name: has-pins
        expression: has(object.metadata.annotations) && "confighash.dev/pins" in object.metadata.annotations
    # A pod is never blocked, whatever webhook.failurePolicy says.
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    reinvocationPolicy: Never
{{- end }}
