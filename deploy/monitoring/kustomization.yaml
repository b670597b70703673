# `kubectl apply -k deploy/monitoring` is for the Prometheus operator, and for Grafana's dashboard sidecar.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - monitors.yaml
  - prometheus-rule.yaml
configMapGenerator:
  - name: nodetopo-dashboard
    namespace: nodetopo
    files: [dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
# kube-prometheus-stack by default takes only objects that carry its release's name.
# labels:
#   - pairs: {release: kube-prometheus-stack}
