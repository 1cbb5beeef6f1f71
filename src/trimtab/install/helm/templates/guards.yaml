{{/* What `trimtab install` refuses too. This makes no object. */}}

{{- if and (include "trimtab.hasDashboard" .) (has "dashboard" .Values.shards) }}
  {{- fail "a shard named dashboard would have the name of the dashboard's Deployment" }}
{{- end }}

{{- $live := lookup "apps/v1" "Deployment" .Release.Namespace "trimtab" }}
{{- range $container := dig "spec" "template" "spec" "containers" list $live }}
  {{- range $value, $flag := dict "multitenant" "--multitenant" "pruneGuard" "--prune-guard" }}
    {{- $isSaid := or (hasKey $.Values $value) (has $flag $.Values.runArgs) }}
    {{- if and (has $flag ($container.args | default list)) (not $isSaid) }}
      {{- fail (printf "these values would turn off %s. Set %s=true to keep it, or %s=false if you mean it" $flag $value $value) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if not (or $live (contains "--watch-label-selector" (toJson .Values.runArgs))) }}
  {{- range (lookup "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "" "").items }}
    {{- $home := trimPrefix "trimtab-reconciler-" .metadata.name }}
    {{- if and (ne $home .metadata.name) (ne $home $.Release.Namespace) (lookup "apps/v1" "Deployment" $home "trimtab") }}
      {{- fail (printf "Trimtab runs in %s, and a second one would want the same objects. Change that one, or uninstall it first" $home) }}
    {{- end }}
  {{- end }}
{{- end }}
