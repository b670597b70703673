{{- if .Values.tls.enabled }}
{{- $prefix := include "nodetopo.prefix" . }}
{{- $namespace := include "nodetopo.namespace" . }}
{{- $viewer := print $prefix "-viewer" -}}
# For people whose kubeconfig has no token: kubectl create token {{ $viewer }} -n {{ .Release.Namespace }} --audience nodetopo
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodetopo.metadata" (list . "viewer") | nindent 2 }}
automountServiceAccountToken: false
---
# Bind this to the people who may use the commands and the web page.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $viewer }}
rules:
  - nonResourceURLs: [/nodetopo]
    verbs: [get]
  # To find an aggregator of another name or namespace.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
---
{{ include "nodetopo.binding" (list . "viewer" $viewer $viewer) }}
---
# Both servers ask the API server about their callers.
{{ include "nodetopo.binding" (list . "agent" (print $prefix "-auth-delegator") "system:auth-delegator") }}
  {{- if .Values.aggregator.enabled }}
  - {kind: ServiceAccount, name: {{ $prefix }}-aggregator, namespace: {{ $namespace }}}
  {{- end }}
{{- end }}
