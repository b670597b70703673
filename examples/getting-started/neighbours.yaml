# Each takes more than half of a zone of 8 CPUs, so they land in different zones.
apiVersion: v1
kind: Pod
metadata:
  name: neighbour-a
spec:
  schedulerName: nodetopo
  nodeSelector: {example: getting-started}
  containers:
    - name: app
      image: registry.k8s.io/pause:3.10
      resources:
        limits: {cpu: 5, memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: neighbour-b
spec:
  schedulerName: nodetopo
  nodeSelector: {example: getting-started}
  containers:
    - name: app
      image: registry.k8s.io/pause:3.10
      resources:
        limits: {cpu: 5, memory: 1Gi}
