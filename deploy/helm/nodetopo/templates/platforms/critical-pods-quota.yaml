{{- if .Values.criticalPodsQuota.enabled -}}
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "nodetopo.metadata" (list . "critical-pods") | nindent 2 }}
spec:
  hard:
    pods: 100k # it only has to exist
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
{{- end }}
