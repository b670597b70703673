{{- if and .Values.scheduler.enabled .Values.networkPolicies.enabled -}}
{{ include "nodetopo.networkPolicy" (list . "scheduler") }}
  ingress:
    - from:
        {{- include "nodetopo.prometheusPeers" . | nindent 8 }}
      ports:
        - port: {{ .Values.scheduler.extender.port }}
  egress:
    {{- include "nodetopo.agentEgress" . | nindent 4 }}
    {{- include "nodetopo.apiServerEgress" . | nindent 4 }}
{{- end }}
