{{- if .Values.openshift.enabled }}
{{- $name := print (include "nodetopo.prefix" .) "-agent" -}}
# restricted-v2 forbids hostPath and any fixed user. This allows the agent those and an SELinux type, and no more.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: {{ $name }}
  labels:
    {{- include "nodetopo.labels" (list . "agent") | nindent 4 }}
users: ["system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}"]
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
allowPrivilegeEscalation: false
allowPrivilegedContainer: false
readOnlyRootFilesystem: true
requiredDropCapabilities: [ALL]
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [emptyDir, hostPath, projected, secret]
{{- end }}
