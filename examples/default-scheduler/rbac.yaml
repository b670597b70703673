# What the extender needs beyond the default scheduler's own rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodetopo-default-scheduler
rules:
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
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
  # A static pod has no service account, so it shows the viewer's tokens to the agents.
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [nodetopo-viewer]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodetopo-default-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodetopo-default-scheduler}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-scheduler"}
