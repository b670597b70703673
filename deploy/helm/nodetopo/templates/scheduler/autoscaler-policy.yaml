{{- if and .Values.scheduler.enabled .Values.scheduler.autoscaler .Values.admissionPolicy.enabled }}
{{- $name := print (include "nodetopo.prefix" .) "-autoscaling" -}}
# RBAC cannot say which pods the extender may create, or which parts of a node it may change.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: by-the-extender
      expression: >-
        request.userInfo.username == "system:serviceaccount:{{ include "nodetopo.namespace" . }}:{{ include "nodetopo.prefix" . }}-scheduler"
  variables:
    - name: keys
      expression: >-
        ["nodetopo.io/existing", "nodetopo.io/kept-from", "karpenter.sh/do-not-disrupt",
        "cluster-autoscaler.kubernetes.io/scale-down-disabled"]
    - name: changes
      expression: >-
        [[object.metadata.?labels.orValue({}), oldObject.metadata.?labels.orValue({})],
        [object.metadata.?annotations.orValue({}), oldObject.metadata.?annotations.orValue({})]]
  validations:
    - expression: >-
        request.operation != "CREATE" || (object.spec.schedulerName == "nodetopo-placeholder" &&
        object.spec.containers.all(c, c.image.endsWith("/pause:3.10") && !has(c.command) && !has(c.lifecycle)) &&
        !object.spec.?volumes.orValue([]).exists(v, has(v.hostPath) || has(v.secret)))
      message: the extender may create only placeholders
    - expression: >-
        request.operation != "UPDATE" || (object.spec == oldObject.spec && variables.changes.all(pair,
        pair.all(side, side.all(key, key in variables.keys || pair[0][?key] == pair[1][?key]))))
      message: the extender may change only a node's marks for the autoscaler
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
