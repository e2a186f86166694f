{{- /* What the schema cannot say. This file renders nothing. */ -}}
{{- with .Values }}
{{- if and (not .observe) (eq .tls.mode "certManager") (not ($.Capabilities.APIVersions.Has "cert-manager.io/v1")) }}
{{- fail "cert-manager's CRDs are not in this cluster. Install cert-manager, or set tls.mode to selfManaged or existingSecret. With helm template, pass --api-versions cert-manager.io/v1." }}
{{- end }}
{{- if and (not .observe) (eq .tls.mode "existingSecret") }}
{{- if not .tls.existingSecret.name }}
{{- fail "tls.mode is existingSecret, so set tls.existingSecret.name." }}
{{- end }}
{{- if not (or .tls.existingSecret.caBundle (omit .webhook.annotations "admissions.enforcer/disabled")) }}
{{- fail "The API server could not verify the certificate. Set tls.existingSecret.caBundle, or have it injected through webhook.annotations." }}
{{- end }}
{{- if contains "PRIVATE KEY" .tls.existingSecret.caBundle }}
{{- fail "tls.existingSecret.caBundle holds a private key, and would publish it. Give it certificates only." }}
{{- end }}
{{- end }}
{{- $ports := list (int .webhook.port) (int .metrics.port) }}
{{- if .api.enabled }}
{{- $ports = append $ports (int .api.port) }}
{{- end }}
{{- if ne (len $ports) (len (uniq $ports)) }}
{{- fail "webhook.port, api.port and metrics.port must differ." }}
{{- end }}
{{- if and (not .observe) .hostNetwork (has 10250 $ports) }}
{{- fail "With hostNetwork, port 10250 is the kubelet's. Set webhook.port to a port that is free on the nodes, such as 9443." }}
{{- end }}
{{- if and (not .observe) .networkPolicy.enabled (not .networkPolicy.webhookFrom) }}
{{- fail "The NetworkPolicy would shut the API server out. Set networkPolicy.webhookFrom to where its calls come from." }}
{{- end }}
{{- if not (or .serviceAccount.create .serviceAccount.name) }}
{{- fail "serviceAccount.create is false, so set serviceAccount.name." }}
{{- end }}
{{- end }}
