# docs/install.md says which of these a platform needs. A misspelt key is refused.

image:
  repository: nodetopo # none is published: build and push your own
  tag: "" # default: the chart's version
  pullPolicy: "" # default: Kubernetes' own
imagePullSecrets: [] # such as [{name: registry}]

crd:
  # False leaves the NodeResourceTopology CRD to another owner. Uninstalling never removes it.
  install: true

kubelet:
  rootDir: /var/lib/kubelet # its --root-dir
  devicePluginsDir: /var/lib/kubelet/device-plugins # --root-dir does not move this one
  secretFiles: [] # files in rootDir to hide from the agent, such as [kubeconfig] on kops. Each must exist on every node
  caConfigMap: "" # NAMESPACE/NAME of the CA of the kubelets' serving certificates, where that is not the cluster's

agent:
  port: 8080
  extraArgs: []
  # No CPU limit: throttling would delay the object, and a Burstable pod takes no pinned memory.
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 128Mi}
  hostPID: false # lets an agent that reads the kubelet's file see the flags that override it
  priorityClassName: system-node-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  affinity: {}
  podLabels: {}
  podAnnotations: {}

aggregator:
  enabled: true # scheduling does without it; `fit`, `plan`, the web page and most alerts do not
  replicas: 2
  port: 8080 # the pods'; 10250 passes the firewalls of EKS and private GKE. The Service's stays 8080
  extraArgs: []
  # The requests suit some hundreds of nodes; the limit leaves room for 5,000.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}

# The official kube-scheduler with the extender beside it, for the pods that set this schedulerName.
scheduler:
  enabled: false
  name: nodetopo
  route: true # send new pods that could be pinned to it. A cluster without MutatingAdmissionPolicy only warns of them
  zonePreemption: true # preempt where only a zone is short, and for pod groups
  consolidateAfter: "" # such as 5m: move pods to make room for one that has waited so long
  autoscaler: "" # cluster-autoscaler or karpenter: ask it for nodes for pods that fit no zone
  evictions:
    dryRun: false # evict nothing, and only say what would be evicted
    maxPerNode: 20 # in any minute, on one node
    maxPerNamespace: 50 # in any minute, in one namespace
    maxPerMinute: 100 # in any minute, in the whole cluster
  replicas: 2
  image:
    repository: registry.k8s.io/kube-scheduler
    tag: "" # default: the cluster's version at each install or upgrade
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  extender:
    port: 8081 # for probes and metrics; pods are placed over loopback
    extraArgs: []
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 1Gi}
  priorityClassName: system-cluster-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}

# The agents and the aggregator require TLS and a token; see docs/security.md. With `none` they are open to every pod.
auth: kubernetes

# Certificates of your own. Without them, each pod signs one for itself.
tls:
  enabled: false
  # Secrets with tls.crt, tls.key and ca.crt. Default: the workload's name and -tls.
  agentSecret: ""
  aggregatorSecret: ""
  certManager:
    enabled: false # cert-manager makes those Secrets
    issuerRef: {} # such as {kind: ClusterIssuer, name: ours}. Default: a CA of the release's own

# Keeps each agent to its own node's object, and the viewer's and the scraper's tokens to nodetopo.
admissionPolicy:
  enabled: true

networkPolicies:
  enabled: true
  apiServerPorts: [443, 6443, 8443, 16443]

monitoring:
  enabled: false # monitors and alerts for the Prometheus operator, and a dashboard for Grafana's sidecar
  labels: {} # kube-prometheus-stack wants {release: ITS-RELEASE}
  # Prometheus may find the targets, and the NetworkPolicies let its namespace in.
  prometheus:
    namespace: monitoring
    serviceAccount: prometheus-k8s
  tokenSecret: "" # with tls.enabled, a Secret of yours whose key `token` replaces the one that nodetopo renews

# SecurityContextConstraints for the agent, and no fixed user for the rest.
openshift:
  enabled: false

# GKE admits the system-*-critical priority classes only in a namespace that has a quota for them.
criticalPodsQuota:
  enabled: false
