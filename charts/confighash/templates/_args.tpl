{{/* The flags of `confighash serve` that values decide, as a map. Empty ones are left out. */}}
{{- define "confighash.flags" -}}
{{- with .Values -}}
namespaces: {{ join "," .watchNamespaces | quote }}
key-secret: {{ include "confighash.keySecret" $ | quote }}
host: {{ quote .listenAddress }}
metrics-port: {{ quote .metrics.port }}
{{- if .observe }}
observe: "true"
{{- else }}
port: {{ quote .webhook.port }}
{{- if .api.enabled }}
api-port: {{ quote .api.port }}
api-audiences: {{ join "," .api.audiences | quote }}
{{- end }}
{{- if eq .tls.mode "selfManaged" }}
tls-managed-secret: {{ include "confighash.tlsSecret" $ | quote }}
tls-dns-names: {{ include "confighash.dnsNames" $ | quote }}
tls-duration: {{ quote .tls.selfManaged.duration }}
webhook-configuration: {{ include "confighash.name" $ | quote }}
{{- else }}
tls-cert-file: /etc/confighash/tls/tls.crt
tls-key-file: /etc/confighash/tls/tls.key
{{- end }}
{{- if .webhook.clientCaConfigMap }}
client-ca-file: /etc/confighash/client-ca/ca.crt
{{- end }}
{{- end }}
settle: {{ quote .settle }}
annotation: {{ quote .annotation }}
adopt: {{ quote .adopt }}
opt-in: {{ quote .optIn }}
compat: {{ join "," .compat | quote }}
shared-namespaces: {{ join "," .sharedNamespaces | quote }}
flap-limit: {{ quote .flapLimit }}
max-concurrent-rollouts: {{ quote .maxConcurrentRollouts }}
rollout-timeout: {{ quote .rolloutTimeout }}
{{- if .pinning }}
pinning: {{ join "," .pinning | quote }}
snapshot-grace: {{ .snapshotGrace | default "10m" | quote }}
{{- end }}
evict: {{ if .evict }}"true"{{ end }}
argo-rollouts: {{ if .argoRollouts }}"true"{{ end }}
cronjobs: {{ if .cronJobs }}"true"{{ end }}
workload-kinds: {{ join "," .workloadKinds | quote }}
csi: {{ if .csi }}"true"{{ end }}
policies: {{ if .policies }}"true"{{ end }}
{{- if include "confighash.logsChanges" $ }}
changes: "true"
changes-retention: {{ .changesRetention | default "30d" | quote }}
{{- end }}
notify-hosts: {{ join "," ((.notify).hosts | default list) | quote }}
namespace-metrics: {{ if .metrics.byNamespace }}"true"{{ end }}
{{- if and (.notify).existingSecret (not .observe) }}
notify-url-file: /etc/confighash/notify/url
notify-format: {{ .notify.format | default "json" | quote }}
{{- end }}
lease-duration: {{ quote .leaseDuration }}
watch-timeout: {{ quote .watchTimeout }}
shutdown-delay: {{ quote .shutdownDelay }}
log-level: {{ quote .logLevel }}
{{- end -}}
{{- end -}}

{{- define "confighash.args" -}}
- serve
- --namespace=$(POD_NAMESPACE)
{{- range $flag, $value := include "confighash.flags" . | fromYaml }}
{{- if $value }}
- {{ printf "--%s=%s" $flag $value | quote }}
{{- end }}
{{- end }}
{{- if and (hasKey .Values "exactManagers") (ne (join "," .Values.exactManagers) "Terraform") }}
- {{ printf "--exact-managers=%s" (join "," .Values.exactManagers) | quote }}
{{- end }}
{{- if not .Values.api.enabled }}
- --disable-api
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end -}}
