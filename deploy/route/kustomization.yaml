# Sends new pods that could be pinned to deploy/scheduler.
# From Kubernetes 1.36.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
