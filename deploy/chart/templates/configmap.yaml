apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rewire.metadata" . | nindent 2 }}
data:
  {{- toYaml (dict "rewire.yaml" .Values.config) | nindent 2 }}
