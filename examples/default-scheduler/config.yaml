# kube-scheduler's configuration, for /etc/kubernetes/nodetopo/config.yaml.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
percentageOfNodesToScore: 100
podMaxBackoffSeconds: 2
extenders:
  - urlPrefix: https://127.0.0.1:10260
    filterVerb: filter
    prioritizeVerb: prioritize
    bindVerb: bind
    preemptVerb: preempt
    weight: 10
    nodeCacheCapable: true
    httpTimeout: 30s
    # Every process of the host reaches its loopback, so each side proves itself with the one certificate.
    enableHTTPS: true
    tlsConfig:
      caFile: /etc/kubernetes/nodetopo/extender.crt
      certFile: /etc/kubernetes/nodetopo/extender.crt
      keyFile: /etc/kubernetes/nodetopo/extender.key
