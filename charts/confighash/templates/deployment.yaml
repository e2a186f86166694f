{{- $acts := not .Values.observe }}
{{- $mountsTls := and $acts (ne .Values.tls.mode "selfManaged") }}
{{- $clientCa := and $acts .Values.webhook.clientCaConfigMap }}
{{- $notify := and $acts (.Values.notify).existingSecret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "confighash.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "confighash.selector" . | nindent 6 }}
  strategy:
    rollingUpdate:
      {{- /* On the host's network, an extra pod may find no node whose ports are free. */}}
      maxSurge: {{ ternary 0 1 .Values.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}
  template:
    metadata:
      labels:
        {{- merge (include "confighash.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "confighash.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      # A link to its own Service would set CONFIGHASH_PORT, which is a flag's variable.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "confighash.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: confighash
          image: {{ include "confighash.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "confighash.args" . | nindent 12 }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- if $acts }}
            - name: webhook
              containerPort: {{ .Values.webhook.port }}
            {{- end }}
            {{- if include "confighash.servesApi" . }}
            - name: api
              containerPort: {{ .Values.api.port }}
            {{- end }}
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
      {{- if or $mountsTls $clientCa $notify }}
          volumeMounts:
            {{- if $mountsTls }}
            - name: tls
              mountPath: /etc/confighash/tls
              readOnly: true
            {{- end }}
            {{- if $clientCa }}
            - name: client-ca
              mountPath: /etc/confighash/client-ca
              readOnly: true
            {{- end }}
            {{- if $notify }}
            - name: notify
              mountPath: /etc/confighash/notify
              readOnly: true
            {{- end }}
      volumes:
        {{- if $mountsTls }}
        - name: tls
          secret:
            secretName: {{ include "confighash.tlsSecret" . | quote }}
        {{- end }}
        {{- if $clientCa }}
        - name: client-ca
          configMap:
            name: {{ quote $clientCa }}
        {{- end }}
        {{- if $notify }}
        - name: notify
          secret:
            secretName: {{ quote $notify }}
        {{- end }}
      {{- end }}
