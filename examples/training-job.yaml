# Three workers that are bound together or not at all.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels:
        kueue.x-k8s.io/pod-group-name: train
      annotations:
        kueue.x-k8s.io/pod-group-total-count: "3"
    spec:
      schedulerName: nodetopo
      restartPolicy: Never
      containers:
        - name: worker
          image: registry.k8s.io/pause:3.10
          resources:
            limits: {cpu: 10, memory: 16Gi}
