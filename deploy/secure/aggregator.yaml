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
            - {name: agent-token, mountPath: /agent-token, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: nodetopo-aggregator-tls
        # Every node sees this token, so it is for an audience that the API server does not accept.
        - name: agent-token
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: nodetopo, expirationSeconds: 3600}
