apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deploy/crd.yaml
  - daemonset.yaml
  - deploy/aggregator.yaml
  - deploy/viewer.yaml
  - deploy/scraper.yaml
  - deploy/admission-policy.yaml
  - deploy/network-policies.yaml
# Optional, and in this order: the scheduler and the policy that sends pinned pods to it (docs/concepts/scheduling.md), and
# certificates of your own (docs/concepts/security.md). Before Kubernetes 1.36, see deploy/route-beta in place of deploy/route.
# components:
#   - deploy/scheduler
#   - deploy/route
#   - deploy/secure

configurations:
  - deploy/name-references.yaml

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
