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
{{- /* The rest is about what it does to workloads. */}}
{{- if not .Values.observe }}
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
{{- /* With byNamespace, the next five come for each namespace in trouble, and have workload_namespace. */}}
{{- $byTeam := .Values.metrics.byNamespace }}
{{- $trouble := printf "max by (namespace, workload_namespace) (confighash_workload_trouble_seconds{%s, trouble=%%q})" $own }}
{{- $status := ternary "confighash status -n {{ $labels.workload_namespace }}" "confighash status -A" (not (not $byTeam)) }}
{{- $staleSeconds := int ($rule.stalePodsSeconds | default 3600) }}
- alert: ConfighashWorkloadFlapping
  {{- if $byTeam }}
  expr: {{ printf $trouble "flapping" }}
  {{- else }}
  expr: sum by (namespace) (confighash_rolls_waiting{ {{- $own }}, reason="flap"}) > 0
  {{- end }}
  labels: {severity: warning}
  annotations:
    summary: The flap breaker holds back a workload whose config keeps changing.
    description: Find it with {{ $status }}, and stop whatever rewrites its config.
- alert: ConfighashRolloutHalted
  {{- if $byTeam }}
  expr: {{ printf $trouble "halted" }}
  {{- else }}
  expr: sum by (namespace) (confighash_rolls_waiting{ {{- $own }}, reason="halted"}) > 0
  {{- end }}
  for: 1m
  labels: {severity: critical}
  annotations:
    summary: A config change broke a rollout, and its other consumers wait.
    description: Find them with {{ $status }}. Fix the config, or run confighash release.
- alert: ConfighashRolloutFailed
  {{- if $byTeam }}
  expr: {{ printf $trouble "failed" }}
  {{- else }}
  expr: sum by (namespace) (confighash_stale_pods{ {{- $own }}, cause="failed"}) > 0 or sum by (namespace) (increase(confighash_rollouts_total{ {{- $own }}, outcome="failed"}[15m])) > 0
  {{- end }}
  for: 1m
  labels: {severity: warning}
  annotations:
    summary: A rollout of new config has failed.
    description: Find it with {{ $status }}. Its RolloutFailed Event says whether its pods are safe, and what to run.
- alert: ConfighashConfigRolledBack
  {{- if $byTeam }}
  expr: {{ printf $trouble "rolled-back" }}
  {{- else }}
  expr: sum by (namespace) (confighash_refusing_workloads{ {{- $own -}} }) > 0
  {{- end }}
  for: 1m
  labels: {severity: warning}
  annotations:
    summary: A config change was rolled back, so the cluster holds config that no pod runs.
    description: The pods are safe. Find them with {{ $status }}, and fix the config.
- alert: ConfighashPodsStale
  {{- if $byTeam }}
  expr: {{ printf $trouble "stale" }} > {{ $staleSeconds }}
  {{- else }}
  {{- /* After a night's wait for a window the pods have long been stale, so their rollout gets its own time. */}}
  {{- $stale := printf "confighash_stale_seconds{%s, cause!=\"waiting\"}" $own }}
  expr: max by (namespace, cause) ({{ $stale }}) > {{ $staleSeconds }} and on (namespace) min_over_time(max by (namespace) ({{ $stale }})[{{ $staleSeconds }}s:1m]) > 0
  {{- end }}
  for: 1m
  labels: {severity: warning}
  annotations:
    summary: 'Pods still run with old config{{ if not $byTeam }}, and the cause is: {{ "{{ $labels.cause }}" }}{{ end }}.'
    description: {{ $status }} names them, and says what would replace them.
- alert: ConfighashQueueStuck
  expr: sum by (namespace) (confighash_rolls_waiting{ {{- $own }}, reason="queue"}) > 0
  for: {{ $staleSeconds }}s
  labels: {severity: warning}
  annotations:
    summary: Rolls have been waiting for a turn in a wave for a long time.
    description: confighash status -A shows what is rolling ahead of them.
{{- if .Values.policies }}
- alert: ConfighashPoliciesUnreadable
  expr: sum by (namespace) (increase(confighash_policy_errors_total{ {{- $own -}} }[10m])) > 2 or sum by (namespace) (confighash_rolls_waiting{ {{- $own }}, reason="policy"}) > 0
  for: 1m
  labels: {severity: critical}
  annotations:
    summary: confighash cannot list the policies, so config changes wait.
    description: Deploys go on. Its log names the namespace and the cause, usually lost RBAC.
{{- end }}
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
{{- end }}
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
