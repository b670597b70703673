"""The names by which nodetopo's programs find each other."""

AGENT_LABELS = "app.kubernetes.io/name=nodetopo,app.kubernetes.io/component=agent"
AGGREGATOR_LABELS = "app.kubernetes.io/name=nodetopo,app.kubernetes.io/component=aggregator"
AGENT_NAME = "nodetopo-agent"  # in the agents' certificate, since none can name pod IPs
AGENT_PORT = 8080
