{{- define "confighash.alerts" -}}
{{- $own := printf "job=%q, namespace=%q" (include "confighash.name" .) .Release.Namespace -}}
{{- $rule := .Values.metrics.prometheusRule -}}
- alert: ConfighashNoLeader
  expr: absent(confighash_leader{ {{- $own -}} } == 1)
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: No confighash replica leads, so config changes roll nothing.
    description: Check its pods and their logs, and run confighash doctor.
- alert: ConfighashWatchStalled
  expr: time() - confighash_watch_last_progress_timestamp_seconds{ {{- $own -}} } > {{ int $rule.stalledWatchSeconds }}
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: A confighash watch makes no progress, so changes go unseen.
    description: 'The log of {{ "{{ $labels.pod }}" }} says why {{ "{{ $labels.watch }}" }} fails.'
- alert: ConfighashWebhookUnreachable
  expr: sum by (namespace) (increase(confighash_webhook_unreachable_total{ {{- $own -}} }[30m])) > 0
  labels: {severity: warning}
  annotations:
    summary: The API server does not reach the confighash webhook.
    description: Deploys go unstamped and may roll twice. Run confighash doctor.
- alert: ConfighashAdmissionsDegraded
  expr: sum by (namespace) (increase(confighash_admissions_total{ {{- $own }}, outcome=~"degraded|error"}[15m])) > 2
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: confighash admits workloads without checking their config.
    description: Its log names each workload and the cause, usually a slow API server or lost RBAC.
- alert: ConfighashWorkloadFlapping
  expr: sum by (namespace) (confighash_rolls_waiting{ {{- $own }}, reason="flap"}) > 0
  labels: {severity: warning}
  annotations:
    summary: The flap breaker holds back a workload whose config keeps changing.
    description: Find it with confighash status -A, and stop whatever rewrites its config.
- alert: ConfighashRolloutHalted
  expr: sum by (namespace) (confighash_rolls_waiting{ {{- $own }}, reason="halted"}) > 0
  for: 1m
  labels: {severity: critical}
  annotations:
    summary: A config change broke a rollout, and its other consumers wait.
    description: Find them with confighash status -A. Fix the config, or run confighash release.
- alert: ConfighashPodsStale
  expr: max by (namespace, cause) (confighash_stale_seconds{ {{- $own -}} }) > {{ int ($rule.stalePodsSeconds | default 3600) }}
  for: 1m
  labels: {severity: warning}
  annotations:
    summary: 'Pods still run with old config, and the cause is: {{ "{{ $labels.cause }}" }}.'
    description: confighash status -A names them, and says what would replace them.
- alert: ConfighashAdoptionBlocked
  expr: sum by (namespace) (confighash_adoption_blocked{ {{- $own -}} }) > 0
  for: 1h
  labels: {severity: info}
  annotations:
    summary: Some workloads are not watched, because recording their config would restart them.
    description: AdoptionBlocked Events name them. Restart or redeploy each when it suits you.
- alert: ConfighashCertificateExpiring
  expr: confighash_certificate_expiry_timestamp_seconds{ {{- $own -}} } - time() < {{ int $rule.certificateExpiryDays }} * 86400
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The certificate that confighash serves is about to expire.
    description: Its renewal is overdue, or the log of {{ "{{ $labels.pod }}" }} says why the new one is unusable.
{{- end -}}

{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
{{- $extra := .alertLabels }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "confighash.metadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  groups:
    - name: confighash
      rules:
        {{- range include "confighash.alerts" $ | fromYamlArray }}
        {{- $_ := set . "labels" (merge (dict) $extra .labels (dict "namespace" $.Release.Namespace)) }}
        {{- list . | toYaml | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
