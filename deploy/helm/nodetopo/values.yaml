# docs/tasks/install.md says which of these a platform needs. A misspelt key is refused.

image:
  repository: nodetopo # your image. None is published, so build and push one
  tag: "" # if empty, the chart's version
  pullPolicy: "" # if empty, Kubernetes' default
imagePullSecrets: [] # such as [{name: registry}]

crd:
  install: true # false leaves the NodeResourceTopology CRD to another owner. Uninstalling never removes it

kubelet:
  rootDir: /var/lib/kubelet # the kubelet's --root-dir
  devicePluginsDir: /var/lib/kubelet/device-plugins # the device plugins' directory, which --root-dir does not move
  secretFiles: [] # files in rootDir to hide from the agent, such as [kubeconfig] on kops. Each must exist on every node
  caConfigMap: "" # NAMESPACE/NAME of the CA of the kubelets' serving certificates, where that is not the cluster's

agent:
  port: 8080 # for its report, metrics and probes
  extraArgs: [] # further flags of `nodetopo agent`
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
  enabled: true # `fit`, `plan`, the web page and most alerts need it. Scheduling does not
  replicas: 2
  port: 8080 # the pods' port. 10250 passes the firewalls of EKS and private GKE. The Service's stays 8080
  extraArgs: [] # further flags of `nodetopo aggregator`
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

scheduler:
  enabled: false # runs the official kube-scheduler with the extender beside it
  name: nodetopo # its schedulerName
  route: true # send new pods that could be pinned to it. A cluster without MutatingAdmissionPolicy only warns of them
  zonePreemption: true # preempt where only a zone is short, and for pod groups
  consolidateAfter: "" # move pods to make room for one that has waited so long, such as 5m
  autoscaler: "" # ask this autoscaler for nodes: cluster-autoscaler or karpenter
  evictions:
    dryRun: false # evict nothing, and only say what would be evicted
    maxPerNode: 20 # the most evictions in any minute, on one node
    maxPerNamespace: 50 # the most evictions in any minute, in one namespace
    maxPerMinute: 100 # the most evictions in any minute, in the whole cluster
  replicas: 2
  image:
    repository: registry.k8s.io/kube-scheduler # kube-scheduler's image
    tag: "" # if empty, the cluster's version at each install or upgrade
  extraArgs: [] # further flags of kube-scheduler
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  extender:
    port: 8081 # for probes and metrics. The scheduler calls it over loopback
    extraArgs: [] # further flags of `nodetopo extender`
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 1Gi}
  priorityClassName: system-cluster-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}

auth: kubernetes # the agents and the aggregator require TLS and a token. With `none` they are open to every pod

tls:
  enabled: false # use certificates of your own. Otherwise each pod signs one for itself
  agentSecret: "" # a Secret with tls.crt, tls.key and ca.crt. If empty, the DaemonSet's name with -tls
  aggregatorSecret: "" # a Secret with tls.crt, tls.key and ca.crt. If empty, the Deployment's name with -tls
  certManager:
    enabled: false # have cert-manager make those Secrets
    issuerRef: {} # such as {kind: ClusterIssuer, name: ours}. If empty, a CA of the release's own

admissionPolicy:
  enabled: true # keeps each agent to its own node's object, and the viewer's and the scraper's tokens to nodetopo

networkPolicies:
  enabled: true # lets only the aggregator, the extender and Prometheus reach the agents
  apiServerPorts: [443, 6443, 8443, 16443] # the ports on which the pods may reach the API server

monitoring:
  enabled: false # monitors and alerts for the Prometheus operator, and a dashboard for Grafana's sidecar
  labels: {} # for the monitors and rules. kube-prometheus-stack wants {release: ITS-RELEASE}
  prometheus:
    namespace: monitoring # the namespace of Prometheus, which the NetworkPolicies let in
    serviceAccount: prometheus-k8s # the account of Prometheus, which may then find the targets
  tokenSecret: "" # with tls.enabled, a Secret of yours whose key `token` replaces the one that nodetopo renews

openshift:
  enabled: false # adds SecurityContextConstraints for the agent, and fixes no user for the rest

criticalPodsQuota:
  enabled: false # adds the quota without which GKE admits no pod of a system-critical priority class
