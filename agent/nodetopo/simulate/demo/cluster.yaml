# The demo's nodes and usage. workloads.py counts on these sizes.
nodes:
  - name: gpu
    count: 3
    labels: {pool: gpu}
    zones:
      - {count: 2, cores: 16, memory: 256Gi, devices: {nvidia.com/gpu: 4}}
    policies: {topologyManagerScope: pod}
    reserved: {memory: 4Gi}
  - name: edge
    count: 3
    labels: {pool: edge}
    zones:
      - {count: 2, cores: 12, memory: 64Gi, hugepages: {1Gi: 16}, devices: {intel.com/sriov: 4}}
    policies:
      cpuManagerPolicyOptions: {full-pcpus-only: "true"}
    reserved: {memory: 2Gi}
  - name: db
    count: 2
    labels: {pool: db}
    zones:
      - {count: 2, cores: 16, memory: 192Gi}
    policies: {topologyManagerPolicy: restricted}
    reserved: {memory: 4Gi}
  - name: hpc
    count: 2
    labels: {pool: hpc}
    zones:
      - {count: 2, socket: 0, cores: 8, memory: 64Gi, dra: {gpu.nvidia.com: 1}}
      - {count: 2, socket: 1, cores: 8, memory: 64Gi, dra: {gpu.nvidia.com: 1}}
    reserved: {memory: 2Gi}
  - name: web
    count: 2
    labels: {pool: web}
    zones:
      - {count: 2, cores: 8, memory: 32Gi}
    policies: {topologyManagerPolicy: best-effort, memoryManagerPolicy: None}
  - name: batch
    count: 2
    labels: {pool: batch}
    zones:
      - {count: 2, cores: 8, memory: 32Gi}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: ClusterResourceUsage
metadata:
  name: share-of-requests
spec:
  usages:
    - usage:
        cpu:
          expression: container.resources.requests.cpu * (double(pod.metadata.annotations.busy) * (0.94 + 0.08 * Rand()))
        memory:
          expression: container.resources.requests.memory * (0.2 + 0.6 * double(pod.metadata.annotations.busy))
