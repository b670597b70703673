# Its requests default to its limits, so it is Guaranteed and gets 4 exclusive CPUs.
apiVersion: v1
kind: Pod
metadata:
  name: pinned
spec:
  schedulerName: nodetopo
  nodeSelector: {example: getting-started}
  containers:
    - name: app
      image: registry.k8s.io/pause:3.10
      resources:
        limits: {cpu: 4, memory: 1Gi}
