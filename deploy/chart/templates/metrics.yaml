apiVersion: v1
kind: Service
metadata:
  {{- include "rewire.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # The metrics of a pod that is not ready are the ones that are wanted most.
  publishNotReadyAddresses: true
  selector:
    {{- include "rewire.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "rewire.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "rewire.selector" . | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ .Values.serviceMonitor.interval | quote }}}
{{- end }}
