{{- if ne (toString (.Values.crds).install) "false" }}
{{- $wanted := dict "configpolicies" .Values.policies "clusterconfigpolicies" .Values.policies "configchanges" (include "confighash.logsChanges" .) }}
{{- range $resource, $isOn := $wanted }}
{{- if $isOn }}
{{- $definition := printf "definitions/%s.yaml" $resource | $.Files.Get | fromYaml }}
{{- /* Deleting a CRD would delete every policy, or the whole log. */}}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false") }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
{{- end }}
