"""The pod that makes an autoscaler add a node. No scheduler ever places it."""

from collections.abc import Collection, Sequence
from itertools import chain

from xxhash import xxh3_64_hexdigest

from nodetopo.api.names import PLACEHOLDER, PLACEHOLDER_SCHEDULER
from nodetopo.model.base.quantity import Amounts, format_quantity, total
from nodetopo.model.base.selectors import Requirement
from nodetopo.model.objects.pod_affinity import REQUIRED
from nodetopo.model.objects.pod_spec import Term
from nodetopo.model.placement.cluster_pod import ClusterPod
from nodetopo.model.placement.node_state import NodeState
from nodetopo.model.placement.request import PodRequest
from nodetopo.model.planning.new_nodes import HOST
from nodetopo.model.planning.scale_up import NewNode, Pool

EXISTING = "nodetopo.io/existing"  # a node label. Karpenter ignores a pod that avoids nodes by their names

UNSCHEDULABLE = {
    "type": "PodScheduled",
    "status": "False",
    "reason": "Unschedulable",
    "message": "A placeholder for pods that fit no NUMA zone of the existing nodes. It asks the autoscaler for a node.",
}
_MOST_NAMED = 20
_CONFINED = {  # so that every level of Pod Security admits it
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def key_of(node: NewNode) -> str:
    """The value of the placeholder's label."""
    return _digest(*sorted(pod.uid for pod in node.pods), *(repr(pool.labels) for pool in node.pools))


def requests_of(node: NewNode) -> Amounts:
    return {name: amount for name, amount in total(pod.demand.requested for pod in node.pods).items() if amount}


def avoided_hosts(placeholder: ClusterPod) -> Collection[str]:
    terms = PodRequest(placeholder).spec.required_terms
    return {host for term in terms for each in term.match_expressions if each.key == HOST for host in each.values or ()}


def hosts_to_avoid(node: NewNode, avoided: Collection[NodeState]) -> list[list[str]]:
    """For each pool, the host names that its labels would select. All names in each term would be too many to store."""
    terms = (Term(tuple(_selecting(pool, node.pods))) for pool in node.pools)
    nodes = [state.node for state in avoided]
    return [
        sorted(each.labels.get(HOST, each.name) for each in nodes if not term.match_expressions or term.matches(each))
        for term in terms
    ]


def placeholder(
    node: NewNode, hosts: Sequence[Sequence[str]] | None, owner: tuple[str, str] | None
) -> dict[str, object]:
    """It requests what the pods of one new node do together, and shares no node with another placeholder.

    It avoids the nodes of `hosts_to_avoid`, or with None those that have the label EXISTING.
    """
    terms = [_selecting(pool, node.pods) for pool in node.pools]
    for index, term in enumerate(terms):
        if hosts is None:
            term.append(Requirement(EXISTING, "DoesNotExist", ()))
        elif hosts[index]:
            term.append(Requirement(HOST, "NotIn", tuple(hosts[index])))
    amounts = {name: format_quantity(name, amount) for name, amount in requests_of(node).items()}
    apart = {"labelSelector": {"matchExpressions": [Requirement(PLACEHOLDER, "Exists", ())]}, "topologyKey": HOST}
    affinity: dict[str, object] = {"podAntiAffinity": {REQUIRED: [apart]}}
    if all(terms):
        affinity["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": each} for each in terms]}}
    names = ",".join(f"{pod.namespace}/{pod.name}" for pod in node.pods[:_MOST_NAMED])
    owners = [{"apiVersion": "v1", "kind": "Pod", "name": owner[0], "uid": owner[1]}] if owner else []
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"{PLACEHOLDER_SCHEDULER}-{_digest(key_of(node), *chain(*hosts or ()))}",
            "labels": {PLACEHOLDER: key_of(node)},
            "annotations": {f"{PLACEHOLDER}-for": names},
            "ownerReferences": owners,
        },
        "spec": {
            "schedulerName": PLACEHOLDER_SCHEDULER,
            "automountServiceAccountToken": False,
            "affinity": affinity,
            "tolerations": PodRequest(node.pods[0]).spec.tolerations,
            "containers": [
                {
                    "name": "placeholder",
                    "image": "registry.k8s.io/pause:3.10",
                    "resources": {"requests": amounts, "limits": amounts},
                    "securityContext": _CONFINED,
                }
            ],
        },
    }


def _selecting(pool: Pool, pods: Sequence[ClusterPod]) -> list[Requirement]:
    """The pool's labels, with what the pods ask of its nodes."""
    labels, requirements = dict(pool.labels), list[Requirement]()
    for spec in (PodRequest(pod).spec for pod in pods):
        labels |= spec.node_selector
        terms = (
            Term(tuple(each for each in term.match_expressions if each.key != HOST)) for term in spec.required_terms
        )
        requirements += next((term.match_expressions for term in terms if term.matches(pool.states[0].node)), ())
    return list(dict.fromkeys([*(Requirement(key, "In", (value,)) for key, value in labels.items()), *requirements]))


def _digest(*parts: str) -> str:
    return xxh3_64_hexdigest("\n".join(parts).encode())
