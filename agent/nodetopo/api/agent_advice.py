"""What a dead agent or a stale object means, and what to do. `doctor` and the web page say it in the same words.

Each function takes the nodes that it speaks of, such as "3 nodes" or "this node".
"""

from nodetopo.api.documents import Advice

AGENT_LOGS = "the log of the node's pod in `kubectl get pods -A -o wide -l app.kubernetes.io/name=nodetopo`"


def agent_not_ready(nodes: str) -> Advice:
    return Advice(
        "AgentNotReady",
        f"The agent is not ready on {nodes}. The extender places no pinned pod there, and other schedulers have old "
        "zones or none.",
        f"Remove the cause named above. There is more in {AGENT_LOGS}.",
    )


def agent_missing(nodes: str) -> Advice:
    return Advice(
        "AgentMissing",
        f"No agent publishes for {nodes}. Where an agent should run, the extender places no pod that asks for whole "
        "CPUs or devices. Other schedulers check no zones there, so the kubelet may reject their pods.",
        "`kubectl describe ds -A -l app.kubernetes.io/name=nodetopo` says why a node has no agent's pod.",
    )


def agent_not_found(nodes: str) -> Advice:
    return Advice(
        "AgentNotFound",
        f"No agent was found for {nodes} whose object an agent once wrote. Without one, the object no longer follows "
        "the pods.",
        "Start the agent there, or delete the object. For agents that run outside pods, give the aggregator "
        "--agent-url (Helm: aggregator.extraArgs).",
    )


def stale_fingerprint(nodes: str) -> Advice:
    return Advice(
        "StaleFingerprint",
        f"The topology object of {nodes} does not describe the pods that are there. A scheduler with a cache keeps "
        "its own reservations until it does, so pods wait beside free hardware.",
        f"Get the node's publisher to scan again. Why an agent does not is in {AGENT_LOGS}.",
    )
