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

{{/* Not empty if a server checks tokens, from (list ROOT COMPONENT). `helm upgrade --reuse-values` may lack `auth`. */}}
{{- define "nodetopo.checksTokens" -}}
{{- $values := (first .).Values -}}
{{- $flags := (get $values (last .)).extraArgs | default list | join " " -}}
{{- if not (or (eq (toString $values.auth) "none") (regexMatch "-auth[= ]none" $flags)) }}yes{{ end -}}
{{- end }}

{{/* A server's further flags, as a YAML list. */}}
{{- define "nodetopo.servingArgs" -}}
{{- if eq (toString .Values.auth) "none" }}
- --auth=none
{{- end }}
{{- if .Values.tls.enabled }}
- --tls-cert-file=/tls/tls.crt
- --tls-private-key-file=/tls/tls.key
{{- end }}
{{- end }}

{{- define "nodetopo.agentClientArgs" -}}
- --agent-token-file=/agent-token/token
{{- if .Values.tls.enabled }}
- --agent-ca-file=/tls/ca.crt
{{- end }}
{{- end }}

{{- define "nodetopo.agentClientMounts" -}}
- {name: agent-token, mountPath: /agent-token, readOnly: true}
{{- if .Values.tls.enabled }}
- {name: tls, mountPath: /tls, readOnly: true}
{{- end }}
{{- end }}

{{- define "nodetopo.reviewRules" -}}
# To check its callers' tokens.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}

{{- define "nodetopo.agentTokenVolume" -}}
# Every node sees this token, so it is for an audience that the API server does not accept.
- name: agent-token
  projected:
    sources:
      - serviceAccountToken: {path: token, audience: nodetopo, expirationSeconds: 3600}
{{- end }}
