{{/* It leaves room for a shard's suffix within 63 characters. */}}
{{- define "rewire.name" -}}
{{- ternary .Release.Name (printf "%s-rewire" .Release.Name) (contains "rewire" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "rewire.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "rewire.name" .) -}}
{{- end }}

{{- define "rewire.selector" -}}
app.kubernetes.io/name: rewire
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rewire.labels" -}}
{{ include "rewire.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object that the release has one of. */}}
{{- define "rewire.metadata" -}}
name: {{ include "rewire.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "rewire.labels" . | nindent 2 }}
{{- end }}

{{/* Takes the root and an index. It names a shard's Deployment, its budget and its Lease. */}}
{{- define "rewire.shardName" -}}
{{- $root := index . 0 -}}
{{- include "rewire.name" $root }}{{ if gt (int $root.Values.shards) 1 }}-shard-{{ index . 1 }}{{ end -}}
{{- end }}

{{- define "rewire.shardSelector" -}}
{{ include "rewire.selector" (index . 0) }}
app.kubernetes.io/component: shard-{{ index . 1 }}
{{- end }}

{{/* It is on unless it is false, since `helm upgrade --reuse-values` does not bring in a new default. */}}
{{- define "rewire.keepsLastGood" -}}
{{- if ne (toString .Values.keepLastGood) "false" }}true{{ end -}}
{{- end }}
