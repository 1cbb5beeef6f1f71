{{/*
No wildcard: it would cover `status`, where a tenant could claim another's artifact, and kinds of
these groups that administer the cluster, such as FluxInstance. A Rollout is promoted and aborted
through its status.
*/}}
{{- $kinds := dict
  "source.toolkit.fluxcd.io" "buckets externalartifacts gitrepositories helmcharts helmrepositories ocirepositories"
  "source.extensions.fluxcd.io" "artifactgenerators"
  "kustomize.toolkit.fluxcd.io" "kustomizations"
  "helm.toolkit.fluxcd.io" "helmreleases"
  "notification.toolkit.fluxcd.io" "alerts providers receivers"
  "fluxcd.controlplane.io" "resourcesetinputproviders resourcesets"
  "argoproj.io" "analysisruns analysistemplates clusteranalysistemplates experiments rollouts rollouts/scale rollouts/status"
}}
{{- $roles := dict "view" "get list watch" "edit" "create update patch delete deletecollection" }}
{{- range $role, $verbs := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-{{ $role }}-{{ $.Release.Namespace }}
  labels:
    {{- include "trimtab.labels" $ | nindent 4 }}
    {{- range list $role "edit" "admin" | uniq }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
rules:
  {{- range $group, $resources := $kinds }}
  - apiGroups: [{{ $group }}]
    resources: {{ splitList " " $resources | toJson }}
    verbs: {{ splitList " " $verbs | toJson }}
  {{- end }}
{{- end }}
