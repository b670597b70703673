{{- if .Values.admissionPolicy.enabled }}
{{- $account := print (include "nodetopo.prefix" .) "-agent" -}}
# RBAC cannot say "only your own node's object". This can, as a pod's token names the node that the pod runs on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $account }}-own-node
  labels:
    {{- include "nodetopo.labels" (list . "agent") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [topology.node.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [noderesourcetopologies]
  matchConditions:
    # In any namespace, and with any prefix or suffix: kustomize renames the account, but not inside an expression.
    - name: by-the-agent
      expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:.*{{ $account }}")
  variables:
    - name: node
      expression: request.userInfo.?extra["authentication.kubernetes.io/node-name"][0].orValue("")
  validations:
    - expression: variables.node != ""
      message: the agent's token is not bound to a pod on a node
      reason: Forbidden
    - expression: '(object == null ? oldObject : object).metadata.name == variables.node'
      messageExpression: '"the agent on " + variables.node + " may write only the object of that name"'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $account }}-own-node
  labels:
    {{- include "nodetopo.labels" (list . "agent") | nindent 4 }}
spec:
  policyName: {{ $account }}-own-node
  validationActions: [Deny]
---
{{- $prefix := include "nodetopo.prefix" . }}
# Whoever may ask for these accounts' tokens must not get one that the API server accepts, or that outlasts their role.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $prefix }}-tokens
  labels:
    {{- include "nodetopo.labels" (list . "viewer") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [serviceaccounts/token]
        resourceNames: [{{ $prefix }}-viewer, {{ $prefix }}-scraper]
  validations:
    - expression: object.spec.?audiences.orValue([]) == ["nodetopo"]
      message: this account's tokens are only for the audience nodetopo
      reason: Forbidden
    - expression: object.spec.?expirationSeconds.orValue(0) <= 86400
      message: this account's tokens last for at most 24 hours
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $prefix }}-tokens
  labels:
    {{- include "nodetopo.labels" (list . "viewer") | nindent 4 }}
spec:
  policyName: {{ $prefix }}-tokens
  validationActions: [Deny]
{{- end }}
