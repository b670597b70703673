# A pod that needs 8 exclusive CPUs and a GPU in one zone, and may run on simulated nodes.
apiVersion: v1
kind: Pod
metadata:
  name: pinned
spec:
  nodeSelector:
    nodetopo.io/simulated: "true"
  tolerations:
    - key: nodetopo.io/simulated
      operator: Exists
  containers:
    - name: app
      image: registry.k8s.io/pause:3.10
      resources:
        limits:
          cpu: 8
          memory: 16Gi
          example.com/gpu: 1
