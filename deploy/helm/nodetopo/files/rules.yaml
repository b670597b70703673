# Alerts. Each replica of the aggregator has every series, so the rules take one replica's value and never add them up.
groups:
  - name: nodetopo
    rules:
      - alert: NodetopoTopologyStale
        expr: min by (node) (nodetopo_node_topology{state="stale"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A node's topology object does not describe its pods.
          description: The scheduler has old zones for {{ $labels.node }}. `nodetopo doctor` names the pods that differ.
      - alert: NodetopoTopologyMissing
        expr: >-
          min by (node) (nodetopo_node_topology{state="missing"}) == 1
          and on (node) nodetopo_node_ready == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A node has no topology object.
          description: No scheduler knows the zones of {{ $labels.node }}. `nodetopo doctor` says why.
      - alert: NodetopoAgentDown
        # Prometheus or the aggregator cannot reach it, on a node that is not known to be down itself.
        expr: >-
          (max by (node) (up{job="nodetopo-agent"}) == 0 or max by (node) (nodetopo_node_agent_up) == 0)
          unless on (node) nodetopo_node_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A node's agent does not answer.
          description: The topology object of {{ $labels.node }} may no longer follow its pods.
      - alert: NodetopoAgentNotReady
        expr: max by (node) (nodetopo_agent_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An agent cannot read its kubelet or cannot publish.
          description: The agent on {{ $labels.node }} runs but is not ready. `nodetopo doctor` gives its reason.
      - alert: NodetopoSecondPublisher
        expr: max by (node) (increase(nodetopo_agent_overwrites_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Two programs write one topology object.
          description: The agent on {{ $labels.node }} keeps undoing another's writes. `nodetopo doctor` names it.
      - alert: NodetopoAdmissionRejections
        expr: max by (node, reason) (nodetopo_node_rejected_pods) > 0
        labels: {severity: warning}
        annotations:
          summary: A kubelet rejected pods that had been scheduled to it.
          description: >-
            {{ $labels.node }} rejected {{ $value }} pod(s) with {{ $labels.reason }} in the last hour.
            `nodetopo doctor` lists them.
      - alert: NodetopoMisalignedContainers
        expr: max by (node) (nodetopo_node_misaligned_containers) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Containers use DRA devices across zones.
          description: >-
            {{ $value }} container(s) on {{ $labels.node }} have no one zone for their devices, CPUs and memory.
            `nodetopo doctor` lists them.
      - alert: NodetopoOutdatedPods
        expr: count by (namespace, daemonset) (max by (namespace, daemonset, node) (nodetopo_node_outdated_pods) > 0)
        for: 24h
        labels: {severity: info}
        annotations:
          summary: Nodes still run an old revision of an OnDelete DaemonSet.
          description: >-
            {{ $labels.namespace }}/{{ $labels.daemonset }} is out of date on {{ $value }} node(s).
            `nodetopo outdated` lists them.
      - alert: NodetopoAggregatorDown
        # Without it most of the alerts above are silent.
        expr: absent(nodetopo_aggregator_ready == 1 and nodetopo_aggregator_data_age_seconds < 60)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No aggregator has current data.
          description: Every replica is down, not scraped, or cut off from the API server.
      - alert: NodetopoExtenderDown
        # Any replica may be the leader, whose extender every pod of that scheduler needs.
        expr: max by (instance) (up{job="nodetopo-extender"}) == 0 or max by (instance) (nodetopo_extender_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An extender is down or not ready.
          description: While the scheduler beside {{ $labels.instance }} leads, it places no pod. Read the extender's log.
      - alert: NodetopoExtenderBindingsFail
        expr: sum(increase(nodetopo_extender_bindings_total{result=~"failed|unknown"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The extender keeps failing to bind pods.
          description: The API server refuses its bindings, or does not answer them. The pods' events say why.
      - alert: NodetopoExtenderLacksReports
        expr: sum by (outcome) (increase(nodetopo_extender_unjudged_nodes_total{cause="no_report"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The extender cannot judge some nodes.
          description: >-
            Nodes without a current report are {{ $labels.outcome }} for pinned pods. `nodetopo doctor` checks their agents;
            if those are fine, the extender cannot reach them.
