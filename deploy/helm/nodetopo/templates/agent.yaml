{{- $agent := list . "agent" }}
{{- $name := print (include "nodetopo.prefix" .) "-agent" }}
{{- $kubelet := .Values.kubelet }}
{{- $authority := $kubelet.caConfigMap | default (.Values.openshift.enabled | ternary "openshift-config-managed/kubelet-serving-ca" "") }}
{{- $secretFiles := concat ($kubelet.secretFiles | default list) (.Values.openshift.enabled | ternary (list "config.json") list) | uniq }}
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
  {{- include "nodetopo.reviewRules" . | nindent 2 }}
---
{{ include "nodetopo.binding" (list . "agent" $name $name) }}
{{- with $authority }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ dir . | toYaml }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ base . | toYaml }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ dir . | toYaml }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ include "nodetopo.namespace" $ }}}
{{- end }}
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
      initContainers:
        # The agent verifies a self-signed kubelet by pki/kubelet.crt, but as root it could read the keys beside that.
        # This sidecar is not root, so it can read only the certificate, and keeps a copy of it current.
        - name: kubelet-certificate
          {{- include "nodetopo.ownImage" . | nindent 10 }}
          restartPolicy: Always
          command:
            - sh
            - -c
            - |
              trap exit TERM
              while true; do
                cat "$0/kubelet.crt" >"$1/new" 2>/dev/null && mv "$1/new" "$1/kubelet.crt"
                sleep 30 & wait
              done
            - /host/pki
            - /copy
          resources:
            requests: {cpu: 1m, memory: 4Mi}
            limits: {memory: 32Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: pki, mountPath: /host/pki, readOnly: true}
            - {name: kubelet-certificate, mountPath: /copy}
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
            {{- with $authority }}
            - --kubelet-ca-configmap={{ . }}
            {{- end }}
            {{- with include "nodetopo.servingArgs" . | trim }}
            {{- . | nindent 12 }}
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
          {{- include "nodetopo.probes" 10 | nindent 10 }}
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
            - name: kubelet-certificate
              mountPath: /host/kubelet/pki # hides the kubelet's private keys
              readOnly: true
            {{- range $secretFiles }}
            - name: no-file
              mountPath: {{ print "/host/kubelet/" . | toYaml }}
              readOnly: true
            {{- end }}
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
        - name: pki
          hostPath:
            path: {{ print $kubelet.rootDir "/pki" | clean | toYaml }}
            type: DirectoryOrCreate # k3s has none, and only a directory that exists can be hidden
        - name: kubelet-certificate
          emptyDir: {}
        {{- if $secretFiles }}
        - name: no-file
          hostPath:
            path: /dev/null
            type: CharDevice
        {{- end }}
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
