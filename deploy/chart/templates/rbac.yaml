{{- $name := include "rewire.name" . }}
{{- $account := include "rewire.serviceAccount" . }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $account "namespace" .Release.Namespace) }}
{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $account }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rewire.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "rewire.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, update]
    resourceNames:
      {{- range until (int .Values.shards) }}
      - {{ include "rewire.shardName" (list $ .) | quote }}
      {{- end }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- if or (include "rewire.keepsLastGood" .) (contains "children" (toString .Values.config)) }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch]
    resourceNames: [{{ printf "%s-state" $name | quote }}]
  {{- end }}
  {{- with concat (ternary list (list $name) (eq .Values.configFrom "file")) .Values.rbac.pluginConfigMaps }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
    resourceNames: {{ toJson . }}
  {{- end }}
  {{- with .Values.rbac.rules }}{{ toYaml . | nindent 2 }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "rewire.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects: {{ toJson $subjects }}
{{- with .Values.rbac.clusterRules }}
{{- $global := printf "%s-%s" $name $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $global }}
  labels:
    {{- include "rewire.labels" $ | nindent 4 }}
rules:
  {{- toYaml . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $global }}
  labels:
    {{- include "rewire.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $global }}}
subjects: {{ toJson $subjects }}
{{- end }}
{{- end }}
