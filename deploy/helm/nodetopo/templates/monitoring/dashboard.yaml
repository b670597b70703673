{{- if .Values.monitoring.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodetopo.metadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  nodetopo.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
