{{- define "nodetopo.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceName: {{ include "nodetopo.prefix" . }}-scheduler
# With the default of 50 requests a second, the scheduler's own writes would set the pace.
clientConnection: {qps: 500, burst: 500}
# From 100 nodes on, the extender would otherwise see a sample, which may lack the one free zone.
percentageOfNodesToScore: 100
# A pod whose binding was refused would otherwise wait up to 10 s, also beside room.
podMaxBackoffSeconds: 2
profiles:
  - schedulerName: {{ toYaml .Values.scheduler.name }}
extenders:
  - urlPrefix: http://127.0.0.1:8080
    filterVerb: filter
    prioritizeVerb: prioritize
    bindVerb: bind
    preemptVerb: preempt
    weight: 10
    nodeCacheCapable: true
    httpTimeout: 30s
{{- end }}
{{- if .Values.scheduler.enabled }}
{{- $scheduler := list . "scheduler" }}
{{- $values := .Values.scheduler }}
{{- $config := include "nodetopo.schedulerConfig" . }}
{{- /* Without a vendor's suffix, as in v1.34.1-eks-113cf36, which the official image lacks. */}}
{{- $version := regexFind "[0-9]+([.][0-9]+){1,2}" .Capabilities.KubeVersion.Version | semver }}
{{- $clusterVersion := printf "v%d.%d.%d" $version.Major $version.Minor $version.Patch -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodetopo.metadata" $scheduler | nindent 2 }}
data:
  config.yaml: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodetopo.metadata" $scheduler | nindent 2 }}
spec:
  replicas: {{ $values.replicas }} # one leads, and the extenders of the others keep watching
  selector:
    matchLabels:
      {{- include "nodetopo.selector" "scheduler" | nindent 6 }}
  template:
    metadata:
      {{- include "nodetopo.podMetadata" $scheduler | nindent 6 }}
      {{- if not $values.podAnnotations }}
      annotations:
      {{- end }}
        checksum/config: {{ sha256sum $config | trunc 16 | quote }} # kube-scheduler reads it only at its start
    spec:
      {{- include "nodetopo.replicaSettings" $scheduler | nindent 6 }}
      containers:
        - name: kube-scheduler
          image: {{ include "nodetopo.image" (list $values.image $clusterVersion) }}
          command: [kube-scheduler]
          args:
            - --config=/etc/nodetopo/config.yaml
            - --leader-elect-resource-namespace=$(POD_NAMESPACE)
            - --authentication-skip-lookup # which would need a role in kube-system
            {{- with $values.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: https
              containerPort: 10259
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            initialDelaySeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          {{- include "nodetopo.confinement" $values | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nodetopo, readOnly: true}
        - name: extender
          {{- include "nodetopo.ownImage" . | nindent 10 }}
          args:
            - extender
            - --port=8080 # on loopback, as whoever reaches it can bind pods
            - --probe-port={{ $values.extender.port }}
            - --leader-lease=$(POD_NAMESPACE)/{{ include "nodetopo.prefix" . }}-scheduler
            - --scheduler-name={{ $values.name }}
            {{- if eq (toString $values.zonePreemption) "false" }}
            - --zone-preemption=false
            {{- end }}
            {{- with $values.consolidateAfter }}
            - --consolidate-after={{ . }}
            {{- end }}
            {{- with $values.autoscaler }}
            - --autoscaler={{ . }}
            {{- end }}
            {{- if dig "evictions" "dryRun" false $values }}
            - --eviction-dry-run
            {{- end }}
            {{- range $scope := list "Node" "Namespace" "Minute" }}
            {{- if hasKey ($values.evictions | default dict) (print "maxPer" $scope) }}
            - --max-evictions-per-{{ lower $scope }}={{ int (get $values.evictions (print "maxPer" $scope)) }}
            {{- end }}
            {{- end }}
            {{- include "nodetopo.agentClientArgs" . | nindent 12 }}
            {{- with $values.extender.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- if $values.autoscaler }}
            # This pod owns the placeholders, so none outlasts an uninstall.
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
            {{- end }}
          ports:
            - name: http
              containerPort: {{ $values.extender.port }}
          {{- include "nodetopo.probes" 5 | nindent 10 }}
          {{- include "nodetopo.confinement" $values.extender | nindent 10 }}
          volumeMounts:
            {{- include "nodetopo.agentClientMounts" . | nindent 12 }}
      volumes:
        - name: config
          configMap:
            name: {{ include "nodetopo.prefix" . }}-scheduler
        {{- include "nodetopo.agentTokenVolume" . | nindent 8 }}
        {{- if .Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ include "nodetopo.tlsSecret" (list . "agent") }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
---
{{ include "nodetopo.disruptionBudget" $scheduler }}
{{- end }}
