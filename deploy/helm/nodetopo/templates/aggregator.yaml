{{- if .Values.aggregator.enabled }}
{{- $aggregator := list . "aggregator" }}
{{- $name := print (include "nodetopo.prefix" .) "-aggregator" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ include "nodetopo.namespace" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  # Not nodes/proxy, which would also allow exec. Only --usage-source=kubelet needs it.
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, resourcequotas]
    verbs: [list, watch]
  # For `fit` and the plans: volumes, and what admission adds to a pod or refuses.
  - apiGroups: [""]
    resources: [limitranges, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, controllerrevisions]
    verbs: [list, watch]
  # For the plans: how each owner replaces a pod.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
  - apiGroups: [atlassian.com]
    resources: [nodegroups]
    verbs: [list, watch]
  # The agents' reports.
  - nonResourceURLs: [/nodetopo]
    verbs: [get]
  {{- include "nodetopo.reviewRules" . | nindent 2 }}
---
{{ include "nodetopo.binding" (list . "aggregator" $name $name) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "nodetopo.metadata" $aggregator | nindent 2 }}
spec:
  selector:
    {{- include "nodetopo.selector" "aggregator" | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodetopo.metadata" $aggregator | nindent 2 }}
spec:
  replicas: {{ .Values.aggregator.replicas }} # they keep no state, so they need no leader
  selector:
    matchLabels:
      {{- include "nodetopo.selector" "aggregator" | nindent 6 }}
  template:
    metadata:
      {{- include "nodetopo.podMetadata" $aggregator | nindent 6 }}
    spec:
      {{- include "nodetopo.replicaSettings" $aggregator | nindent 6 }}
      terminationGracePeriodSeconds: 10
      containers:
        - name: aggregator
          {{- include "nodetopo.ownImage" . | nindent 10 }}
          args:
            - aggregator
            - --port={{ .Values.aggregator.port }}
            - --scrape-token-secret=$(SCRAPE_TOKEN_SECRET)
            {{- include "nodetopo.agentClientArgs" . | nindent 12 }}
            {{- with include "nodetopo.servingArgs" . | trim }}
            {{- . | nindent 12 }}
            {{- end }}
            {{- with .Values.aggregator.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            - {name: SCRAPE_TOKEN_SECRET, value: {{ include "nodetopo.prefix" . }}-scraper}
          ports:
            - name: http
              containerPort: {{ .Values.aggregator.port }}
          {{- include "nodetopo.probes" 5 | nindent 10 }}
          {{- include "nodetopo.confinement" .Values.aggregator | nindent 10 }}
          volumeMounts:
            {{- include "nodetopo.agentClientMounts" . | nindent 12 }}
      volumes:
        {{- include "nodetopo.agentTokenVolume" . | nindent 8 }}
        {{- if .Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ include "nodetopo.tlsSecret" $aggregator }}
        {{- end }}
---
{{ include "nodetopo.disruptionBudget" $aggregator }}
{{- end }}
