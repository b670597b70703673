{{- $prefix := include "nodetopo.prefix" . }}
{{- $viewer := print $prefix "-viewer" -}}
# The commands ask for this account's tokens, and show those to the aggregator in place of their user's own.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodetopo.metadata" (list . "viewer") | nindent 2 }}
automountServiceAccountToken: false
---
# Bind this to the people who may use the commands and the web page. They then see every namespace's pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $viewer }}
rules:
  - nonResourceURLs: [/nodetopo]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [{{ $viewer }}]
    verbs: [create]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:{{ $prefix }}-aggregator:http", "http:{{ $prefix }}-aggregator:http"]
    verbs: [get, create]
  # To find an aggregator of another name or namespace.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
---
{{ include "nodetopo.binding" (list . "viewer" $viewer $viewer) }}
