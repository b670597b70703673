# Both servers ask the API server about their callers.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodetopo-auth-delegator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: nodetopo-agent, namespace: nodetopo}
  - {kind: ServiceAccount, name: nodetopo-aggregator, namespace: nodetopo}
---
# Bind this to the people who may use the commands and the web page.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodetopo-viewer
rules:
  - nonResourceURLs: [/nodetopo]
    verbs: [get]
---
# For people whose kubeconfig has no token: kubectl create token nodetopo-viewer -n nodetopo --audience nodetopo
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodetopo-viewer
  namespace: nodetopo
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodetopo-viewer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodetopo-viewer}
subjects:
  - {kind: ServiceAccount, name: nodetopo-viewer, namespace: nodetopo}
  - {kind: ServiceAccount, name: nodetopo-aggregator, namespace: nodetopo} # to read the agents
