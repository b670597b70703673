"""What is wrong with one node's agent or topology object, with the causes."""

from collections.abc import Iterator

from msgspec.structs import replace

from nodetopo.api import agent_advice
from nodetopo.api.documents import Advice, NodeDocument
from nodetopo.kube.api import FIELD_MANAGER
from nodetopo.model.base.units import some

_HERE = "this node"


def node_advice(node: NodeDocument, *, is_linux: bool) -> Iterator[Advice]:
    agent = node.agent
    if agent and agent.problems:
        causes = agent.problems if agent.answers else (f"it does not answer the aggregator: {agent.problems[0]}",)
        if not node.ready:
            causes = ("the node itself is not Ready",)
        yield replace(agent_advice.agent_not_ready(_HERE), details=causes)
    elif node.topology == "missing" and is_linux:
        causes = ("an agent runs but writes no object; has it --no-publish?",) if agent else ()
        yield replace(agent_advice.agent_missing(_HERE), details=causes)
    elif not agent and FIELD_MANAGER in node.publishers:
        yield agent_advice.agent_not_found("this node,")
    if node.topology == "stale":
        parts = {"lacks": node.differing.missing, "still has": node.differing.extra} if node.differing else {}
        causes = tuple(f"it {verb} {some(pods)}" for verb, pods in parts.items() if pods)
        yield replace(agent_advice.stale_fingerprint(_HERE), details=causes)
