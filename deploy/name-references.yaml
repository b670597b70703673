# The names that must follow an overlay's `namespace`, `namePrefix` and `nameSuffix`, and that kustomize does not know.
nameReference:
  - kind: ServiceAccount
    fieldSpecs:
      - {kind: Role, path: rules/resourceNames}
      - {kind: ClusterRole, path: rules/resourceNames}
      - {kind: ValidatingAdmissionPolicy, path: spec/matchConstraints/resourceRules/resourceNames}
  - kind: Secret
    fieldSpecs:
      - {kind: Deployment, path: spec/template/spec/containers/env/value}
  - kind: Namespace
    fieldSpecs:
      - {kind: MutatingAdmissionPolicy, path: spec/matchConstraints/namespaceSelector/matchExpressions/values}
      - {kind: ValidatingAdmissionPolicy, path: spec/matchConstraints/namespaceSelector/matchExpressions/values}
  - kind: MutatingAdmissionPolicy
    fieldSpecs:
      - {kind: MutatingAdmissionPolicyBinding, path: spec/policyName}
