"""What ties a pod to other pods or to things outside it. Plans judge the ties within one node, and name the rest."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec

from nodetopo.model.base.selectors import LabelSelector, Selector
from nodetopo.model.base.value import Value
from nodetopo.model.objects.pod_spec import PodSpec
from nodetopo.model.scheduling.cluster_pod import ClusterPod
from nodetopo.model.scheduling.node_checks import NodeVerdict
from nodetopo.model.scheduling.node_state import NodeState

_HOSTNAME = "kubernetes.io/hostname"
_PORT_TAKEN = NodeVerdict(False, "NodePorts", "a host port of the pod's is taken")
_REPELLED = NodeVerdict(False, "InterPodAffinity", "a pod anti-affinity keeps it from a pod that is there")


class _AntiAffinityTerm(Value, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class _Ties(NamedTuple):
    host_ports: frozenset[int] = frozenset()
    repels: tuple[tuple[_AntiAffinityTerm, Selector], ...] = ()
    unjudged: str = ""


def unjudged(pod: ClusterPod) -> str:
    """What may keep the pod's replacement off a node that has room for it, such as "its volume claims"."""
    return _ties(pod).unjudged


def clash(pod: ClusterPod, state: NodeState) -> NodeVerdict | None:
    """Why the pod's replacement cannot run beside the pods of the node."""
    own = _ties(pod)
    for other in state.pods:
        theirs = _ties(other)
        if own.host_ports & theirs.host_ports:
            return _PORT_TAKEN
        if (own.repels and _repels(pod, own, other)) or (theirs.repels and _repels(other, theirs, pod)):
            return _REPELLED
    return None


def _repels(pod: ClusterPod, ties: _Ties, other: ClusterPod) -> bool:
    return any(
        (term.namespace_selector or other.namespace in (term.namespaces or (pod.namespace,)))
        and selector.matches(other.labels)
        for term, selector in ties.repels
    )


def _ties(pod: ClusterPod) -> _Ties:
    return _ties_of(pod.encoded_spec)


@lru_cache(maxsize=4096)
def _ties_of(encoded_spec: bytes) -> _Ties:
    try:
        spec = msgspec.json.decode(encoded_spec, type=PodSpec)
        terms = msgspec.convert(spec.affinity.pod_anti_affinity.required, tuple[_AntiAffinityTerm, ...])
    except ValueError:
        return _Ties(unjudged="a part of its spec that this version does not know")
    spreads = (each for each in spec.topology_spread_constraints if isinstance(each, Mapping))
    beyond_a_node = {
        "its resource claims": spec.resource_claims,
        "its volume claims": spec.claims_volumes,
        "its pod affinity": spec.affinity.pod_affinity.required,
        "its pod anti-affinity": any(map(_reaches_further, terms)),
        "its topology spread constraints": any(each.get("whenUnsatisfiable") != "ScheduleAnyway" for each in spreads),
    }
    return _Ties(
        spec.host_ports,
        tuple((term, term.label_selector.selector()) for term in terms if term.label_selector),
        next((what for what, used in beyond_a_node.items() if used), ""),
    )


def _reaches_further(term: _AntiAffinityTerm) -> bool:
    """Beyond the node, or to namespaces by labels that are not known here."""
    by_labels = term.namespace_selector and term.namespace_selector.selector().requirements
    return term.topology_key != _HOSTNAME or bool(by_labels)
