# No selector can name the API server or a kubelet, so egress to them is allowed by port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nodetopo-agent
  namespace: nodetopo
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: nodetopo
      app.kubernetes.io/component: agent
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: nodetopo
              app.kubernetes.io/component: aggregator
        # Prometheus.
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
        - namespaceSelector:
            matchLabels:
              metrics: enabled
      ports:
        - port: 8080
  egress:
    - ports: [{port: 443}, {port: 6443}, {port: 8443}, {port: 16443}] # the API server
    - ports: [{port: 10250}] # the kubelet
    - ports: [{port: 53, protocol: UDP}, {port: 53}] # some clusters give the API server by name
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nodetopo-aggregator
  namespace: nodetopo
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: nodetopo
      app.kubernetes.io/component: aggregator
  policyTypes: [Ingress, Egress]
  ingress:
    # From anywhere: commands arrive through the API server's service proxy, whose address only you know.
    - ports:
        - port: 8080
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: nodetopo
              app.kubernetes.io/component: agent
      ports:
        - port: 8080
    - ports: [{port: 443}, {port: 6443}, {port: 8443}, {port: 16443}] # the API server
    - ports: [{port: 53, protocol: UDP}, {port: 53}]
