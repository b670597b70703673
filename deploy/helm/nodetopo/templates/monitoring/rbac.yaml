{{- if .Values.monitoring.enabled }}
{{- $prefix := include "nodetopo.prefix" . }}
{{- $prometheus := .Values.monitoring.prometheus }}
{{- $subject := printf "{kind: ServiceAccount, name: %s, namespace: %s}" $prometheus.serviceAccount (toYaml $prometheus.namespace) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $prefix }}-discovery
  namespace: {{ include "nodetopo.namespace" . }}
rules:
  - apiGroups: [""]
    resources: [pods, services, endpoints]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $prefix }}-discovery
  namespace: {{ include "nodetopo.namespace" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $prefix }}-discovery}
subjects:
  - {{ $subject }}
---
# For a Prometheus that scrapes with its own account's token, and not with the monitors' Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $prefix }}-metrics-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $prefix }}-metrics-reader}
subjects:
  - {{ $subject }}
{{- end }}
