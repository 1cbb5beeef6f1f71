{{/*
`trimtab install` renders these templates too, but for crds.yaml and guards.yaml. It has
slim-sprig's functions, `include`, and a `lookup` that finds nothing.
*/}}

{{- define "trimtab.labels" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/part-of: flux
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes the root and a name. */}}
{{- define "trimtab.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "trimtab.labels" (first .) | nindent 2 }}
{{- end }}

{{/* `helm upgrade --reuse-values` may bring values that lack the key. */}}
{{- define "trimtab.hasDashboard" }}
  {{- if .Values.dashboard }}{{ if .Values.dashboard.enabled }}yes{{ end }}{{ end }}
{{- end }}

{{/* Not the usual labels, by which Services, commands and users' patches find controllers. */}}
{{- define "trimtab.dashboardMetadata" -}}
name: trimtab-dashboard
namespace: {{ .Release.Namespace | quote }}
labels:
  app.kubernetes.io/name: trimtab-dashboard
  app.kubernetes.io/part-of: trimtab
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "trimtab.image" }}
  {{- .Values.image | default .Chart.Annotations.image | quote }}
{{- end }}

{{- define "trimtab.placement" -}}
{{- /* A Service's variables would start with TRIMTAB_, like our settings. */ -}}
enableServiceLinks: false
nodeSelector:
  kubernetes.io/os: linux
{{- with .Values.imagePullSecret }}
imagePullSecrets:
  - name: {{ quote . }}
{{- end }}
{{- end }}

{{- define "trimtab.podSecurity" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "trimtab.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes the root and what `lookup` found. Says "yes" if that is nothing, or this release's. */}}
{{- define "trimtab.mayWrite" }}
  {{- $release := (first .).Release }}
  {{- $live := index . 1 }}
  {{- if not $live }}yes
  {{- else if and
    (eq (dig "metadata" "labels" "app.kubernetes.io/managed-by" "" $live) "Helm")
    (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) $release.Name)
    (eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $live) $release.Namespace)
  }}yes
  {{- end }}
{{- end }}

{{/* The names of the CRDs that this release carries: those that are missing, and its own. */}}
{{- define "trimtab.crds" }}
  {{- $names := list }}
  {{- if .Files }}
    {{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
      {{- $name := base $path | trimSuffix ".yaml" }}
      {{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
      {{- $isOurSchema := or (not $live) (contains "Served by Trimtab." (toJson $live.spec)) }}
      {{- if and $isOurSchema (include "trimtab.mayWrite" (list $ $live)) }}
        {{- $names = append $names $name }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- join " " $names }}
{{- end }}
