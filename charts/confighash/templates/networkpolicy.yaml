{{- if .Values.networkPolicy.enabled }}
{{- with .Values.networkPolicy }}
{{- $test := dict "app.kubernetes.io/name" "confighash-test" "app.kubernetes.io/instance" $.Release.Name }}
{{- $peers := dict "webhook" .webhookFrom "metrics" (append .metricsFrom (dict "podSelector" (dict "matchLabels" $test))) }}
{{- if $.Values.api.enabled }}
{{- $_ := set $peers "api" .apiFrom }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "confighash.metadata" (dict "root" $) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "confighash.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    {{- /* A rule with no peers would open its port to everyone. */}}
    {{- range $port, $from := $peers }}
    {{- if $from }}
    - ports:
        - port: {{ (get $.Values $port).port }}
      from:
        {{- toYaml $from | nindent 8 }}
    {{- end }}
    {{- end }}
  {{- with .egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
