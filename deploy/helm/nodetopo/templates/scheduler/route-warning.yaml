{{- if include "nodetopo.routes" . -}}
# Warns whoever creates such a pod, where no MutatingAdmissionPolicy has routed it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "nodetopo.routeMetadata" . | nindent 2 }}
spec:
  {{- include "nodetopo.routeMatch" . | nindent 2 }}
  validations:
    - expression: "false"
      message: >-
        this pod could be pinned, and the default scheduler knows no NUMA zones, so a kubelet may reject it.
        Set schedulerName: {{ .Values.scheduler.name }}, or the label nodetopo.io/route=false
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "nodetopo.routeMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "nodetopo.prefix" . }}-route
  validationActions: [Warn, Audit]
{{- end }}
