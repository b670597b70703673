# A second scheduler, for pods with `schedulerName: nodetopo`; see docs/concepts/scheduling.md. List it before deploy/secure.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - scheduler.yaml
  - network-policy.yaml
  - route-warning.yaml

# The extender takes its image from daemonset.yaml.
replacements:
  - source:
      kind: DaemonSet
      name: nodetopo-agent
      fieldPath: spec.template.spec.containers.0.image
    targets:
      - select:
          kind: Deployment
          name: nodetopo-scheduler
        fieldPaths: ["spec.template.spec.containers.[name=extender].image"]
