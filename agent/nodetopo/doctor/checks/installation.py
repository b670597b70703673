"""The CRD, the aggregator and the agents."""

from collections.abc import Iterator
from http import HTTPStatus

from nodetopo.api.documents import AgentDocument, NodeDocument
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Finding, by_remark
from nodetopo.doctor.objects import PodObject
from nodetopo.doctor.probing import Probe
from nodetopo.kube.api import FIELD_MANAGER, TOPOLOGIES, ApiError
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.units import counted, duration

AGENT_LOGS = "the log of the node's pod in `kubectl get pods -n nodetopo -o wide`"


def crd(evidence: Evidence) -> Iterator[Finding]:
    if not _crd_is_served(evidence):
        yield Finding(
            "CRDMissing",
            "error",
            f"The NodeResourceTopology CRD ({TOPOLOGIES.api_version}) is not installed, so no agent can publish and "
            "the scheduler sees no zones.",
            "Run `kubectl apply -f deploy/crd.yaml`. Agents that are running then publish by themselves.",
        )


def aggregator(evidence: Evidence) -> Iterator[Finding]:
    connection, refusal = evidence.connection, evidence.refusal
    remedy = "Read `kubectl logs -n nodetopo deploy/nodetopo-aggregator`. Scheduling does not depend on it."
    unready = refusal and refusal.status == HTTPStatus.SERVICE_UNAVAILABLE and not connection.no_aggregator
    if unready or connection.aggregator_is_down:
        cause = connection.no_aggregator or str(refusal)
        yield Finding("AggregatorDown", "warning", "The aggregator gives no answers.", remedy, details=[cause])
    elif connection.no_aggregator:
        raise UnavailableError(f"{connection.no_aggregator}, so the API server was listed once instead")
    elif age := evidence.cluster.age:
        message = f"The aggregator lost a watch of the API server {duration(age)} ago, so these findings may be old."
        yield Finding("AggregatorBehind", "warning", message, remedy)


def agents(evidence: Evidence) -> Iterator[Finding]:
    nodes, pods = evidence.nodes, evidence.optional(lambda: evidence.agent_pods)
    problems = {
        node.name: found
        for node in nodes
        if (found := _problems(node, evidence.agent(node), (pods or {}).get(node.name)))
    }
    if problems:
        yield Finding(
            "AgentNotReady",
            "error",
            f"The agent is not ready on {counted(len(problems), 'node')}. The scheduler has old zones there, or none.",
            f"Remove the cause named above. There is more in {AGENT_LOGS}.",
            [*problems],
            by_remark((name, problem) for name, found in problems.items() for problem in found),
        )
    if warnings := [(node.name, each) for node in nodes if (told := evidence.agent(node)) for each in told.warnings]:
        names = [*dict(warnings)]
        message = f"The agent on {counted(len(names), 'node')} works, but has a warning."
        yield Finding("AgentWarning", "note", message, f"There is more in {AGENT_LOGS}.", names, by_remark(warnings))

    evidence.require_objects()
    agentless = [node for node in nodes if not node.agent and node.name not in (pods or {})]
    unpublished = [node for node in nodes if node.topology == "missing" and node.name not in problems]
    if unpublished:
        yield _unpublished(unpublished, {node.name for node in agentless})
    if pods is None and evidence.connection.no_aggregator:
        raise UnavailableError("the agents' pods cannot be listed")
    yield from _left_behind(agentless, others_have_agents=bool(pods) or len(agentless) < len(nodes))


def _crd_is_served(evidence: Evidence) -> bool:
    if not evidence.refusal:
        reasons = [gap.reason for gap in evidence.connection.gaps([TOPOLOGIES.plural])]
        if reasons in ([], ["NotInstalled"]):
            return not reasons
    try:
        evidence.api.request("GET", f"/apis/{TOPOLOGIES.api_version}")  # discovery, which every user may read
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return False
    return True


def _problems(node: NodeDocument, told: AgentDocument | Probe | None, pod: PodObject | None) -> list[str]:
    problems = [*told.problems] if told else []
    if pod and pod.trouble:
        problems = [f"its pod is not running: {pod.trouble}"]
    elif pod and not pod.ready and not told:
        problems = ["its pod is not ready"]
    return ["the node itself is not Ready"] if problems and not node.ready else problems


def _unpublished(nodes: list[NodeDocument], agentless: set[str]) -> Finding:
    return Finding(
        "AgentMissing",
        "error",
        f"No agent publishes for {counted(len(nodes), 'node')}. The scheduler lets every pod through to a node "
        "without a topology object, and its kubelet may then reject the pod.",
        "Install the agent with `kubectl apply -f daemonset.yaml`. If it is installed, "
        "`kubectl describe -n nodetopo ds/nodetopo-agent` tells why a node has no pod. "
        "Leave out nodes that need none with -l.",
        [node.name for node in nodes],
        by_remark(
            (node.name, "an agent runs but writes no object; has it --no-publish?")
            for node in nodes
            if node.name not in agentless
        ),
    )


def _left_behind(agentless: list[NodeDocument], *, others_have_agents: bool) -> Iterator[Finding]:
    """An object outlives its agent, and looks current until the next pod comes."""
    published = [node for node in agentless if node.topology != "missing"]
    if ours := [node.name for node in published if FIELD_MANAGER in node.publishers]:
        # Where no agent at all is seen, they may well run outside pods.
        yield Finding(
            "AgentNotFound",
            "warning" if others_have_agents else "note",
            f"No agent was found for {counted(len(ours), 'node')} whose object an agent once wrote. Without one, the "
            "object no longer follows the pods.",
            "Start the agent there, or delete the object. For agents that run outside pods, give the aggregator "
            "--agent-url.",
            ours,
        )
    if theirs := [node for node in published if FIELD_MANAGER not in node.publishers]:
        yield Finding(
            "OtherPublisher",
            "note",
            f"Another program than nodetopo's agent publishes for {counted(len(theirs), 'node')}.",
            "`fit` and the core map of `describe` need the agent. Stop the other publisher before you start it.",
            [node.name for node in theirs],
            by_remark((node.name, " and ".join(node.publishers)) for node in theirs if node.publishers),
        )
