{{/* The Secret of a server's certificate, from (list ROOT COMPONENT). */}}
{{- define "nodetopo.tlsSecret" -}}
{{- $root := first . -}}
{{ get $root.Values.tls (print (last .) "Secret") | default (printf "%s-%s-tls" (include "nodetopo.prefix" $root) (last .)) }}
{{- end }}

{{/* The name that clients verify, from (list ROOT COMPONENT). The agents' is fixed, as none can name pod IPs. */}}
{{- define "nodetopo.serverName" -}}
{{- $root := first . -}}
{{- if eq (last .) "agent" }}nodetopo-agent
{{- else }}{{ include "nodetopo.prefix" $root }}-aggregator.{{ $root.Release.Namespace }}.svc
{{- end }}
{{- end }}

{{- define "nodetopo.servingArgs" -}}
- --tls-cert-file=/tls/tls.crt
- --tls-private-key-file=/tls/tls.key
- --auth=kubernetes
{{- end }}

{{- define "nodetopo.agentClientArgs" -}}
- --agent-ca-file=/tls/ca.crt
- --agent-token-file=/agent-token/token
{{- end }}

{{- define "nodetopo.agentClientMounts" -}}
- {name: tls, mountPath: /tls, readOnly: true}
- {name: agent-token, mountPath: /agent-token, readOnly: true}
{{- end }}

{{- define "nodetopo.agentTokenVolume" -}}
# Every node sees this token, so it is for an audience that the API server does not accept.
- name: agent-token
  projected:
    sources:
      - serviceAccountToken: {path: token, audience: nodetopo, expirationSeconds: 3600}
{{- end }}
