{{- $apiVersion := include "nodetopo.mutatingPolicyVersion" . }}
{{- if and (include "nodetopo.routes" .) $apiVersion -}}
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  {{- include "nodetopo.routeMetadata" . | nindent 2 }}
spec:
  {{- include "nodetopo.routeMatch" . | nindent 2 }}
  reinvocationPolicy: IfNeeded # a webhook may give the pod its resources
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: '[JSONPatch{op: "add", path: "/spec/schedulerName", value: {{ quote .Values.scheduler.name }}}]'
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  {{- include "nodetopo.routeMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "nodetopo.prefix" . }}-route
{{- end }}
