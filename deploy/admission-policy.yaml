# RBAC cannot say "only your own node's object". This can, as a pod's token names the node that the pod runs on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodetopo-agent-own-node
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [topology.node.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [noderesourcetopologies]
  matchConditions:
    - name: by-the-agent
      expression: request.userInfo.username == "system:serviceaccount:nodetopo:nodetopo-agent"
  variables:
    - name: node
      expression: request.userInfo.?extra["authentication.kubernetes.io/node-name"][0].orValue("")
  validations:
    - expression: variables.node != ""
      message: the agent's token is not bound to a pod on a node
      reason: Forbidden
    - expression: object.metadata.name == variables.node
      messageExpression: '"the agent on " + variables.node + " may write only the object of that name"'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodetopo-agent-own-node
spec:
  policyName: nodetopo-agent-own-node
  validationActions: [Deny]
