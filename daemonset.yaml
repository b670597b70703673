# The agent alone. It needs the CRD in deploy/crd.yaml; `kubectl apply -k .` installs that and the aggregator too.
apiVersion: v1
kind: Namespace
metadata:
  name: nodetopo
  labels:
    # Only for the agent's hostPath volumes, which the baseline level forbids.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodetopo-agent
  namespace: nodetopo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodetopo-agent
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  # Not nodes/proxy, which would also allow exec. Kubelets know nodes/configz from 1.33.
  - apiGroups: [""]
    resources: [nodes/configz, nodes/stats]
    verbs: [get]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodetopo-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nodetopo-agent
subjects:
  - kind: ServiceAccount
    name: nodetopo-agent
    namespace: nodetopo
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nodetopo-agent
  namespace: nodetopo
  labels: &labels
    app.kubernetes.io/name: nodetopo
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels: *labels
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: nodetopo-agent
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 5
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        # The kubelet's socket and checkpoints belong to root, and their owner needs no capability to read them.
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: nodetopo:0.1.0
          args:
            - agent
            - --kubelet-state-dir=/host/kubelet
            - --sysfs=/host/sys
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: NODE_ADDRESS
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            initialDelaySeconds: 10
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          # No CPU limit: throttling would delay the object, and a Burstable pod takes no pinned memory.
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # Directories, never files: the kubelet replaces its socket and checkpoints, and a file's mount goes stale.
            - name: kubelet
              mountPath: /host/kubelet
              readOnly: true
              mountPropagation: HostToContainer # so that the agent keeps no pod's volume mounted
            - name: nothing
              mountPath: /host/kubelet/pods # hides every pod's secrets and volumes
              readOnly: true
            # readOnly does not reach the mounts beneath a directory, so those are hidden too.
            - name: nothing
              mountPath: /host/kubelet/plugins # the volumes that CSI drivers stage, and their sockets
              readOnly: true
            - name: sys
              mountPath: /host/sys
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: nothing
              mountPath: /host/sys/fs # the host's cgroups and BPF objects
              readOnly: true
      volumes:
        - name: kubelet
          hostPath:
            path: /var/lib/kubelet
            type: Directory
        - name: nothing
          emptyDir: {}
        - name: sys
          hostPath:
            path: /sys
            type: Directory
