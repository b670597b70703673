# A kubeadm patch of kube-scheduler's static pod. Put in your image.
spec:
  containers:
    - name: kube-scheduler
      args: [--config=/etc/kubernetes/nodetopo/config.yaml]
      volumeMounts:
        - {name: nodetopo, mountPath: /etc/kubernetes/nodetopo, readOnly: true}
    - name: extender
      image: REGISTRY/nodetopo:0.3.0
      args:
        - extender
        - --kubeconfig=/etc/kubernetes/scheduler.conf
        - --agent-namespace=nodetopo
        - --leader-lease=kube-system/kube-scheduler
        - --port=10260
        - --tls-cert-file=/etc/kubernetes/nodetopo/extender.crt
        - --tls-private-key-file=/etc/kubernetes/nodetopo/extender.key
        - --client-ca-file=/etc/kubernetes/nodetopo/extender.crt
      livenessProbe:
        httpGet: {host: 127.0.0.1, port: 10260, path: /healthz}
        initialDelaySeconds: 10
        timeoutSeconds: 5
      resources:
        requests: {cpu: 100m, memory: 128Mi}
      securityContext:
        runAsUser: 0 # the kubeconfig and the key belong to root
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - {name: kubeconfig, mountPath: /etc/kubernetes/scheduler.conf, readOnly: true}
        - {name: nodetopo, mountPath: /etc/kubernetes/nodetopo, readOnly: true}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - name: nodetopo
      hostPath: {path: /etc/kubernetes/nodetopo, type: Directory}
    - name: tmp
      emptyDir: {medium: Memory}
