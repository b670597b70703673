apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deploy/crd.yaml
  - daemonset.yaml
  - deploy/aggregator.yaml
  - deploy/admission-policy.yaml
  - deploy/network-policies.yaml
# For TLS and token checks on both servers; see docs/security.md first.
# components:
#   - deploy/secure

# The image is named in daemonset.yaml, and the aggregator takes it from there.
replacements:
  - source:
      kind: DaemonSet
      name: nodetopo-agent
      fieldPath: spec.template.spec.containers.0.image
    targets:
      - select:
          kind: Deployment
          name: nodetopo-aggregator
        fieldPaths: [spec.template.spec.containers.0.image]
