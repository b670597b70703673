# Certificates of your own for the agents and the aggregator. It needs the Secrets that docs/concepts/security.md describes.
# A test keeps the result equal to the chart's with tls.enabled.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      name: nodetopo-aggregator
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --agent-ca-file=/tls/ca.crt}
  - path: serving.yaml
    target:
      kind: DaemonSet|Deployment
      name: nodetopo-(agent|aggregator)
  - path: agent.yaml
  - path: aggregator.yaml
  # Where deploy/scheduler is listed before this component.
  - path: extender.yaml
    target:
      kind: Deployment
      name: nodetopo-scheduler
