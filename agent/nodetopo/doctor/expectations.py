"""Which nodes are meant to have an agent, and which to pin. An ordinary pool is no fault."""

from collections.abc import Iterator, Sequence

from nodetopo.api.documents import NodeDocument, PodDocument
from nodetopo.api.names import AGENT_LABELS, ROUTE_LABELS
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.profiles import Profile
from nodetopo.kube.api import DAEMONSETS, MUTATING_POLICIES, NODES
from nodetopo.model.base.quantity import CPU, MEMORY
from nodetopo.model.objects.meta import Named
from nodetopo.model.objects.nodes import Node, NodeJson, to_node
from nodetopo.model.objects.pods import GUARANTEED
from nodetopo.model.placement.daemon_sets import OS_LABEL, TemplateJson, nodes_of, should_have_agent

_POOL_LABELS = (
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "karpenter.sh/nodepool",
    "kubernetes.azure.com/agentpool",
)


def needing_agents(evidence: Evidence, nodes: Sequence[NodeDocument]) -> list[NodeDocument]:
    """Those of the nodes on which the extender expects an agent."""
    if not nodes:
        return []
    if not (known := _node_objects(evidence)):
        others = {node.name for node in evidence.connection.nodes(f"{OS_LABEL},{OS_LABEL}!=linux")}
        return [node for node in nodes if node.name not in others]
    listed = evidence.optional(lambda: evidence.listed(DAEMONSETS, TemplateJson, label_selector=AGENT_LABELS))
    agents = [nodes_of(each) for each in listed or ()]
    return [node for node in nodes if node.name not in known or should_have_agent(known[node.name], agents)]


def expected_to_pin(evidence: Evidence, nodes: Sequence[NodeDocument], profiles: Sequence[Profile]) -> dict[str, str]:
    """The nodes that something expects to pin, each with the cause. It is empty for one that pins something already."""
    expected = {node.name: "" for node in nodes if is_configured(node)}
    if not (plain := [node.name for node in nodes if node.name not in expected]):
        return expected
    if profiles and not any(map(is_configured, evidence.published)) and not evidence.selector:
        return dict.fromkeys(plain, f"the scheduler {profiles[0].name} checks zones, and no node pins")
    causes = dict([*_by_pool(evidence, plain), *_by_pods(evidence, profiles)])
    return expected | {name: causes[name] for name in plain if name in causes}


def is_configured(node: NodeDocument) -> bool:
    """Whether someone has changed one of the kubelet's three resource managers from its default."""
    aligns = (node.topology_manager_policy or "none") != "none"
    return aligns or pins(node, CPU) or pins(node, MEMORY)


def pins(node: NodeDocument, resource: str) -> bool:
    """Whether the kubelet pins CPU, or memory. Without an agent's word the zones tell, as they offer only that."""
    policy = node.cpu_manager_policy if resource == CPU else node.memory_manager_policy
    return policy.lower() == "static" if policy else any(zone.allocatable.get(resource) for zone in node.zones)


def is_routing(evidence: Evidence) -> bool:
    """Whether the admission policy that sends pinned pods to the extender's scheduler is installed."""
    return bool(evidence.optional(lambda: evidence.listed(MUTATING_POLICIES, Named, label_selector=ROUTE_LABELS)))


def _node_objects(evidence: Evidence) -> dict[str, Node]:
    listed = evidence.optional(lambda: evidence.listed(NODES, NodeJson, label_selector=evidence.selector))
    return {each.metadata.name: to_node(each) for each in listed or ()}


def _by_pool(evidence: Evidence, plain: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The nodes of a cloud's pool are meant to be alike."""
    known = _node_objects(evidence)

    def pools(name: str) -> list[str]:
        labels = known[name].labels if name in known else {}
        return [f"{key}={labels[key]}" for key in _POOL_LABELS if key in labels]

    pinning = {pool for node in evidence.published if is_configured(node) for pool in pools(node.name)}
    yield from ((name, f"other nodes with {pool} pin") for name in plain for pool in pools(name) if pool in pinning)


def _by_pods(evidence: Evidence, profiles: Sequence[Profile]) -> Iterator[tuple[str, str]]:
    """A pod that asks for whole CPUs expects them pinned if its author chose a scheduler that checks zones."""
    routed = is_routing(evidence)
    chosen = {each.name for each in profiles if not (routed and each.extender)} - {"default-scheduler"}
    pods = evidence.optional(lambda: evidence.connection.pods(state="pinnable")) if chosen else None
    for pod in filter(_asks_for_whole_cpus, pods or ()):
        if pod.scheduler_name in chosen:
            yield pod.node, f"{pod.namespace}/{pod.name} asks for whole CPUs, and names {pod.scheduler_name}"


def _asks_for_whole_cpus(pod: PodDocument) -> bool:
    return pod.qos == GUARANTEED and pod.requested.get(CPU, 0) >= 1
