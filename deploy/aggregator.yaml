# The aggregator. It only reads, and keeps no state, so replicas need no leader. daemonset.yaml holds the Namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodetopo-aggregator
  namespace: nodetopo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodetopo-aggregator
rules:
  # Not nodes/proxy, which would also allow exec. Only --usage-source=kubelet needs it.
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
  - apiGroups: [atlassian.com]
    resources: [nodegroups]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodetopo-aggregator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nodetopo-aggregator
subjects:
  - kind: ServiceAccount
    name: nodetopo-aggregator
    namespace: nodetopo
---
apiVersion: v1
kind: Service
metadata:
  name: nodetopo-aggregator
  namespace: nodetopo
  labels: &labels
    app.kubernetes.io/name: nodetopo
    app.kubernetes.io/component: aggregator
spec:
  selector: *labels
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nodetopo-aggregator
  namespace: nodetopo
  labels: &labels
    app.kubernetes.io/name: nodetopo
    app.kubernetes.io/component: aggregator
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: nodetopo-aggregator
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: aggregator
          image: nodetopo:0.1.0
          args:
            - aggregator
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
            periodSeconds: 5
            timeoutSeconds: 5
          # The requests suit some hundreds of nodes; the limit leaves room for 5,000.
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
