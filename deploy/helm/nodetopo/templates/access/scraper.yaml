{{- if or .Values.aggregator.enabled .Values.monitoring.enabled }}
{{- $prefix := include "nodetopo.prefix" . }}
{{- $name := print $prefix "-scraper" }}
{{- $namespace := include "nodetopo.namespace" . }}
{{- $renewer := .Values.aggregator.enabled | ternary "aggregator" "scrape-token" -}}
# Prometheus scrapes as this account, with the token in the Secret of the same name.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodetopo.metadata" (list . "scraper") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
{{ include "nodetopo.binding" (list . "scraper" $name $name) }}
---
# The {{ $renewer }} keeps a short-lived token under the key `token`.
apiVersion: v1
kind: Secret
metadata:
  {{- include "nodetopo.metadata" (list . "scraper") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [{{ $name }}]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $prefix }}-{{ $renewer }}, namespace: {{ $namespace }}}
{{- if not .Values.aggregator.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodetopo.metadata" (list . $renewer) | nindent 2 }}
---
# It runs where the aggregator would.
{{- $root := dict "Release" .Release "Values" (set (deepCopy .Values) $renewer .Values.aggregator) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodetopo.metadata" (list . $renewer) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nodetopo.selector" $renewer | nindent 6 }}
  template:
    metadata:
      {{- include "nodetopo.podMetadata" (list $root $renewer) | nindent 6 }}
    spec:
      {{- include "nodetopo.replicaSettings" (list $root $renewer) | nindent 6 }}
      containers:
        - name: scrape-token
          {{- include "nodetopo.ownImage" . | nindent 10 }}
          args: [scrape-token, {{ $name }}]
          {{- $resources := dict "requests" (dict "cpu" "1m" "memory" "32Mi") "limits" (dict "memory" "128Mi") }}
          {{- include "nodetopo.confinement" (dict "resources" $resources) | nindent 10 }}
{{- end }}
{{- end }}
