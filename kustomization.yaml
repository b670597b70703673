apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deploy/crd.yaml
  - daemonset.yaml
  - deploy/aggregator.yaml
  - deploy/admission-policy.yaml
  - deploy/network-policies.yaml
# Optional, and in this order: the scheduler (docs/extender.md), and TLS with token checks (docs/security.md).
# components:
#   - deploy/scheduler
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
