{{/* What a component's NetworkPolicy begins with, from (list ROOT COMPONENT). */}}
{{- define "nodetopo.networkPolicy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "nodetopo.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "nodetopo.selector" (last .) | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- end }}

{{/* A component's pods, as a peer. */}}
{{- define "nodetopo.peer" -}}
- podSelector:
    matchLabels:
      {{- include "nodetopo.selector" . | nindent 6 }}
{{- end }}

{{- define "nodetopo.prometheusPeers" -}}
# Prometheus.
- namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: {{ toYaml .Values.monitoring.prometheus.namespace }}
- namespaceSelector:
    matchLabels:
      metrics: enabled
{{- end }}

{{/* No selector can name the API server, so it is allowed by port. OpenShift's DNS pods listen on 5353. */}}
{{- define "nodetopo.apiServerEgress" -}}
{{- $dns := .Values.openshift.enabled | ternary 5353 53 -}}
- ports: [{port: {{ join "}, {port: " .Values.networkPolicies.apiServerPorts }}}] # the API server
- ports: [{port: {{ $dns }}, protocol: UDP}, {port: {{ $dns }}}] # some clusters give it by name
{{- end }}

{{- define "nodetopo.agentEgress" -}}
- to:
    {{- include "nodetopo.peer" "agent" | nindent 4 }}
  ports:
    - port: {{ .Values.agent.port }}
{{- end }}
