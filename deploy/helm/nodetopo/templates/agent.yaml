{{- $agent := list . "agent" }}
{{- $name := print (include "nodetopo.prefix" .) "-agent" }}
{{- $kubelet := .Values.kubelet }}
{{- $pluginsApart := ne (clean $kubelet.devicePluginsDir) (clean (print $kubelet.rootDir "/device-plugins")) -}}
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
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  # Not nodes/proxy, which would also allow exec. Kubelets know nodes/configz from 1.33.
  - apiGroups: [""]
    resources: [nodes/configz, nodes/stats]
    verbs: [get]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    {{- if .Values.openshift.enabled }}
    # OpenShift lets only those who may delete an object change its owner, as taking over another publisher's does.
    verbs: [list, watch, create, patch, delete]
    {{- else }}
    verbs: [list, watch, create, patch]
    {{- end }}
---
{{ include "nodetopo.binding" (list . "agent" $name $name) }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "nodetopo.metadata" $agent | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nodetopo.selector" "agent" | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      {{- include "nodetopo.podMetadata" $agent | nindent 6 }}
    spec:
      {{- include "nodetopo.podSettings" $agent | nindent 6 }}
      {{- if .Values.agent.hostPID }}
      hostPID: true
      {{- end }}
      terminationGracePeriodSeconds: 5
      securityContext:
        # The kubelet's socket and checkpoints belong to root, and their owner needs no capability to read them.
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
        {{- if .Values.openshift.enabled }}
        seLinuxOptions:
          type: spc_t # container_t may not use the kubelet's socket
        {{- end }}
      containers:
        - name: agent
          {{- include "nodetopo.ownImage" . | nindent 10 }}
          args:
            - agent
            - --port={{ .Values.agent.port }}
            - --kubelet-state-dir=/host/kubelet
            - --sysfs=/host/sys
            {{- if $pluginsApart }}
            - --device-plugins-dir=/host/device-plugins
            {{- end }}
            {{- if .Values.tls.enabled }}
            {{- include "nodetopo.servingArgs" . | nindent 12 }}
            {{- end }}
            {{- with .Values.agent.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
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
              containerPort: {{ .Values.agent.port }}
          {{- include "nodetopo.probes" (list .Values.tls.enabled 10) | nindent 10 }}
          {{- include "nodetopo.confinement" .Values.agent | nindent 10 }}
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
            {{- if $pluginsApart }}
            - {name: device-plugins, mountPath: /host/device-plugins, readOnly: true}
            {{- end }}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - name: kubelet
          hostPath:
            path: {{ toYaml $kubelet.rootDir }}
            type: Directory
        - name: nothing
          emptyDir: {}
        - name: sys
          hostPath:
            path: /sys
            type: Directory
        {{- if $pluginsApart }}
        - name: device-plugins
          hostPath:
            path: {{ toYaml $kubelet.devicePluginsDir }}
            type: Directory
        {{- end }}
        {{- if .Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ include "nodetopo.tlsSecret" $agent }}
        {{- end }}
