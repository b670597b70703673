# For a Prometheus without the operator: add these to prometheus.yml, and put rules.yaml beside it.
# It needs to list and watch pods in the namespace nodetopo; rbac.yaml allows that.
#
# Prometheus' usual token must not go to every node. Mount this volume of its pod at /var/run/secrets/nodetopo, and the
# kubelet renews a token that is good only for nodetopo:
#   projected: {sources: [{serviceAccountToken: {path: token, audience: nodetopo}}]}
rule_files:
  - rules.yaml
scrape_configs:
  - job_name: nodetopo-agent
    <<: &common
      # The series' own namespace, pod and container labels name the workload, not the target.
      honor_labels: true
      kubernetes_sd_configs: &pods
        - role: pod
          namespaces:
            names: [nodetopo]
      scheme: https
      authorization:
        credentials_file: /var/run/secrets/nodetopo/token
      # Each pod signs its own certificate. With deploy/secure, enable each job's tls_config in place of this one.
      tls_config: {insecure_skip_verify: true}
    # tls_config: {ca_file: /etc/nodetopo/ca.crt, server_name: nodetopo-agent}
    relabel_configs:
      - action: keep
        source_labels: &target
          - __meta_kubernetes_pod_label_app_kubernetes_io_name
          - __meta_kubernetes_pod_label_app_kubernetes_io_component
          - __meta_kubernetes_pod_container_port_name
          - __meta_kubernetes_pod_phase
        regex: nodetopo;agent;http;Running
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: node
  - job_name: nodetopo-aggregator
    <<: *common
    # tls_config: {ca_file: /etc/nodetopo/ca.crt, server_name: nodetopo-aggregator.nodetopo.svc}
    relabel_configs:
      - action: keep
        source_labels: *target
        regex: nodetopo;aggregator;http;Running
  - job_name: nodetopo-extender
    kubernetes_sd_configs: *pods
    relabel_configs:
      - action: keep
        source_labels: *target
        regex: nodetopo;scheduler;http;Running
