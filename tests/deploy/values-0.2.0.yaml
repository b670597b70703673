# The chart's values of release 0.2.0, as `helm upgrade --reuse-values` carries them over.
image:
  repository: nodetopo
  tag: ""
  pullPolicy: ""
imagePullSecrets: []
crd:
  install: true
kubelet:
  rootDir: /var/lib/kubelet
  devicePluginsDir: /var/lib/kubelet/device-plugins
agent:
  port: 8080
  extraArgs: []
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 128Mi}
  priorityClassName: system-node-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  affinity: {}
  podLabels: {}
  podAnnotations: {}
aggregator:
  enabled: true
  replicas: 2
  port: 8080
  extraArgs: []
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
  enabled: false
  name: nodetopo
  replicas: 2
  image:
    repository: registry.k8s.io/kube-scheduler
    tag: ""
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  extender:
    port: 8081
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
tls:
  enabled: false
  agentSecret: ""
  aggregatorSecret: ""
  certManager:
    enabled: false
    issuerRef: {}
admissionPolicy:
  enabled: true
networkPolicies:
  enabled: true
  apiServerPorts: [443, 6443, 8443, 16443]
monitoring:
  enabled: false
  labels: {}
  prometheus:
    namespace: monitoring
    serviceAccount: prometheus-k8s
  tokenSecret: nodetopo-scrape-token
openshift:
  enabled: false
criticalPodsQuota:
  enabled: false
