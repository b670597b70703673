# What Prometheus needs. Put your own Prometheus' service account into the subjects.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodetopo-discovery
  namespace: nodetopo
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
  name: nodetopo-discovery
  namespace: nodetopo
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodetopo-discovery}
subjects:
  - {kind: ServiceAccount, name: prometheus-k8s, namespace: monitoring}
---
# Only --auth=kubernetes asks for this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodetopo-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodetopo-metrics-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodetopo-metrics-reader}
subjects:
  - {kind: ServiceAccount, name: prometheus-k8s, namespace: monitoring}
