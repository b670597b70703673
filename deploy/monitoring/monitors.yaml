# For the Prometheus operator. The jobs and labels come out as with scrape-config.yaml.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nodetopo-agent
  namespace: nodetopo
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodetopo
      app.kubernetes.io/component: agent
  podMetricsEndpoints:
    - port: http
      # The series' own namespace, pod and container labels name the workload, not the target.
      honorLabels: true
      relabelings:
        - {targetLabel: job, replacement: nodetopo-agent}
        - {targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
        # Or every other series would seem to be about the agent's own pod.
        - {action: labeldrop, regex: namespace|pod|container}
      # With deploy/secure, see docs/metrics.md.
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: nodetopo-aggregator
  namespace: nodetopo
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodetopo
      app.kubernetes.io/component: aggregator
  endpoints:
    - port: http
      honorLabels: true
      relabelings:
        - {targetLabel: job, replacement: nodetopo-aggregator}
        - {action: labeldrop, regex: namespace|pod|container|service|endpoint}
