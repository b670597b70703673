# Sends new pods that could be pinned to deploy/scheduler.
# For Kubernetes 1.34 and 1.35, where the MutatingAdmissionPolicy feature gate and API are turned on.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
