{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "confighash.metadata" (dict "root" $ "suffix" "-dashboard" "labels" .labels) | nindent 2 }}
data:
  confighash.json: {{ $.Files.Get "dashboard.json" | quote }}
{{- end }}
{{- end }}
