"""The names by which nodetopo's programs find each other."""

AGENT_LABELS = "app.kubernetes.io/name=nodetopo,app.kubernetes.io/component=agent"
AGGREGATOR_LABELS = "app.kubernetes.io/name=nodetopo,app.kubernetes.io/component=aggregator"
AGENT_NAME = "nodetopo-agent"  # in the agents' certificate, since none can name pod IPs
AGENT_PORT = 8080
ROUTE_LABEL = "nodetopo.io/route"  # "false" on a pod or a namespace keeps it with the default scheduler
PLACEHOLDER = "nodetopo.io/placeholder"  # the label of the pods that ask an autoscaler for a node
PLACEHOLDER_SCHEDULER = "nodetopo-placeholder"  # which nobody serves

# The source of the extender's Events, and the reasons of those about nodes.
EXTENDER_NAME = "nodetopo-extender"
ADMISSION_MISJUDGED, ADMISSION_STALLED = "AdmissionMisjudged", "AdmissionStalled"
ROUTE_LABELS = "app.kubernetes.io/name=nodetopo,app.kubernetes.io/component=route"  # of the routing policy
