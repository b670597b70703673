# nodetopo simulate examples/simulated-nodes.yaml
# The fields are explained in docs/reference/node-file.md.
nodes:
  - name: sim-gpu
    count: 2
    labels:
      pool: gpu
    zones:
      - count: 2
        cores: 16
        memory: 128Gi
        devices:
          example.com/gpu: 2
    policies:
      topologyManagerPolicy: single-numa-node
      topologyManagerScope: pod

  - name: sim-edge
    count: 3
    labels:
      pool: edge
    zones:
      - cores: 8
        memory: 32Gi
        hugepages:
          1Gi: 8
        devices:
          example.com/nic: 4
      - cores: 8
        memory: 32Gi
        hugepages:
          1Gi: 8
    policies:
      cpuManagerPolicyOptions:
        full-pcpus-only: "true"
---
# Each container uses between 40% and 80% of what it requests.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: ClusterResourceUsage
metadata:
  name: share-of-requests
spec:
  usages:
    - usage:
        cpu:
          expression: container.resources.requests["cpu"] * (0.4 + 0.4 * Rand())
        memory:
          expression: container.resources.requests["memory"] * 0.6
