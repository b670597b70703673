{{- if .Values.networkPolicies.enabled -}}
{{ include "nodetopo.networkPolicy" (list . "agent") }}
  ingress:
    - from:
        {{- include "nodetopo.peer" "aggregator" | nindent 8 }}
        {{- include "nodetopo.peer" "scheduler" | nindent 8 }}
        {{- include "nodetopo.prometheusPeers" . | nindent 8 }}
      ports:
        - port: {{ .Values.agent.port }}
  egress:
    {{- include "nodetopo.apiServerEgress" . | nindent 4 }}
    - ports: [{port: 10250}] # the kubelet
{{- if .Values.aggregator.enabled }}
---
{{ include "nodetopo.networkPolicy" (list . "aggregator") }}
  ingress:
    # From anywhere: commands arrive through the API server's service proxy, whose address only you know.
    - ports:
        - port: {{ .Values.aggregator.port }}
  egress:
    {{- include "nodetopo.agentEgress" . | nindent 4 }}
    {{- include "nodetopo.apiServerEgress" . | nindent 4 }}
{{- end }}
{{- end }}
