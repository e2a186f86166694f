apiVersion: v1
kind: Pod
metadata:
  name: {{ include "confighash.name" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    # Not the server's name, or the Service would send it traffic.
    {{- merge (dict "app.kubernetes.io/name" "confighash-test") (include "confighash.labels" . | fromYaml) | toYaml | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
  {{- with get $.Values $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  securityContext:
    {{- toYaml .Values.podSecurityContext | nindent 4 }}
  containers:
    - name: test
      image: {{ include "confighash.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command:
        - node
        - --input-type=module
        - --eval
        - |
          const answer = await fetch(process.argv[1], { signal: AbortSignal.timeout(20_000) });
          console.log(answer.url, answer.status);
          process.exit(answer.ok ? 0 : 1);
        - http://{{ include "confighash.name" . }}.{{ .Release.Namespace }}.svc:8080/readyz
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        {{- toYaml .Values.securityContext | nindent 8 }}
