apiVersion: apps/v1
kind: Deployment
metadata:
  name: nodetopo-aggregator
  namespace: nodetopo
spec:
  template:
    spec:
      containers:
        - name: aggregator
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: nodetopo-aggregator-tls
