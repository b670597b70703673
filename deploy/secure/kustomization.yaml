# TLS and --auth=kubernetes for both servers. It needs the Secrets that docs/security.md describes.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - path: serving.yaml
    target:
      kind: DaemonSet|Deployment
      name: nodetopo-.*
  - path: agent.yaml
  - path: aggregator.yaml
  - target:
      kind: Deployment
      name: nodetopo-aggregator
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --agent-ca-file=/tls/ca.crt}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --agent-token-file=/agent-token/token}
