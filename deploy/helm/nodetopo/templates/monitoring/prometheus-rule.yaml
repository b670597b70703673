{{- if .Values.monitoring.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "nodetopo.prefix" . }}
  namespace: {{ include "nodetopo.namespace" . }}
  {{- with .Values.monitoring.labels }}
  labels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- .Files.Get "files/rules.yaml" | trim | nindent 2 }}
{{- end }}
