apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nodetopo-agent
  namespace: nodetopo
spec:
  template:
    spec:
      containers:
        - name: agent
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: nodetopo-agent-tls
