apiVersion: v1
kind: Service
metadata:
  {{- include "confighash.metadata" (dict "root" .) | nindent 2 }}
spec:
  selector:
    {{- include "confighash.selector" . | nindent 4 }}
  ports:
    {{- if not .Values.observe }}
    - name: webhook
      port: 9443
      targetPort: webhook
    {{- end }}
    {{- if include "confighash.servesApi" . }}
    - name: api
      port: 8443
      targetPort: api
    {{- end }}
    - name: metrics
      port: 8080
      targetPort: metrics
