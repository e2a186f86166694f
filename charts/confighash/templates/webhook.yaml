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
    clientConfig:
      service:
        name: {{ quote $name }}
        namespace: {{ .Release.Namespace | quote }}
        port: 9443
        path: /mutate
      {{- /* Absent otherwise: even an empty one would be fought over with whoever injects it. */}}
      {{- if and (eq .Values.tls.mode "existingSecret") .Values.tls.existingSecret.caBundle }}
      caBundle: {{ b64enc .Values.tls.existingSecret.caBundle }}
      {{- end }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, statefulsets, daemonsets]
        scope: Namespaced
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
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    sideEffects: None
    reinvocationPolicy: IfNeeded
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
