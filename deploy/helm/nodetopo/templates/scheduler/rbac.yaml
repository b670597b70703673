{{- if .Values.scheduler.enabled }}
{{- $name := print (include "nodetopo.prefix" .) "-scheduler" }}
{{- $namespace := include "nodetopo.namespace" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
---
# What the extender needs beyond a scheduler's own rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
  # The agents' DaemonSet says which nodes are meant to have a report.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  # From Kubernetes 1.36, to give a claim other devices needs this beside the scheduler's right to its status.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/binding]
    verbs: [patch]
  # The sizes of pod groups.
  - apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  # Unlike a deletion, an eviction keeps to disruption budgets.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  {{- if .Values.scheduler.consolidateAfter }}
  # Whether a pod may be moved, and whether its replacement would be created.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [limitranges, resourcequotas]
    verbs: [list, watch]
  {{- end }}
  {{- if .Values.scheduler.autoscaler }}
  # The annotation that keeps a node from the autoscaler.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- end }}
  # The agents' reports.
  - nonResourceURLs: [/nodetopo]
    verbs: [get]
---
{{ include "nodetopo.binding" (list . "scheduler" $name $name) }}
---
# The cluster's own two roles for a scheduler, as what kube-scheduler needs changes with each release.
{{ include "nodetopo.binding" (list . "scheduler" (print $name "-pods") "system:kube-scheduler") }}
---
{{ include "nodetopo.binding" (list . "scheduler" (print $name "-volumes") "system:volume-scheduler") }}
---
# Leader election. system:kube-scheduler may create any lease, but hold only the default scheduler's.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
  {{- if .Values.scheduler.autoscaler }}
  # The autoscaler's placeholders.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $namespace }}}
{{- end }}
