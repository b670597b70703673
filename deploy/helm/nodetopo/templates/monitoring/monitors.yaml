{{/* What a monitor begins with, from (list ROOT COMPONENT). */}}
{{- define "nodetopo.monitor" -}}
metadata:
  {{- include "nodetopo.metadata" . | nindent 2 }}
    {{- with (first .).Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "nodetopo.selector" (last .) | nindent 6 }}
{{- end }}

{{/* How the agent or the aggregator is scraped, from (list ROOT COMPONENT). */}}
{{- define "nodetopo.endpoint" -}}
{{- $root := first . -}}
- port: http
  # The series' own namespace, pod and container labels name the workload, not the target.
  honorLabels: true
  {{- $tls := $root.Values.tls.enabled }}
  {{- if $tls }}
  scheme: https
  tlsConfig:
    ca: {secret: {name: {{ include "nodetopo.tlsSecret" . }}, key: ca.crt}}
    serverName: {{ include "nodetopo.serverName" . }}
  {{- else if include "nodetopo.checksTokens" . }}
  scheme: https
  # Each pod signs its own certificate. So the token is one that opens only nodetopo's metrics, for some hours.
  tlsConfig: {insecureSkipVerify: true}
  {{- end }}
  {{- if include "nodetopo.checksTokens" . }}
  authorization:
    credentials: {name: {{ and $tls $root.Values.monitoring.tokenSecret | default (print (include "nodetopo.prefix" $root) "-scraper") }}, key: token}
  {{- end }}
{{- end }}

{{- if .Values.monitoring.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "nodetopo.monitor" (list . "agent") }}
  podMetricsEndpoints:
    {{- include "nodetopo.endpoint" (list . "agent") | nindent 4 }}
      relabelings:
        - {targetLabel: job, replacement: nodetopo-agent}
        - {targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
        # Or every other series would seem to be about the agent's own pod.
        - {action: labeldrop, regex: namespace|pod|container}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "nodetopo.monitor" (list . "aggregator") }}
  endpoints:
    {{- include "nodetopo.endpoint" (list . "aggregator") | nindent 4 }}
      relabelings:
        - {targetLabel: job, replacement: nodetopo-aggregator}
        - {action: labeldrop, regex: namespace|pod|container|service|endpoint}
---
# It finds no target unless the scheduler is installed.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "nodetopo.monitor" (list . "scheduler") }}
  podMetricsEndpoints:
    - port: http
      relabelings:
        - {targetLabel: job, replacement: nodetopo-extender}
{{- end }}
