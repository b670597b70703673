"""How nodetopo was installed. Helm would undo an edit with kubectl, so its users get a value to set."""

import shlex

from nodetopo.api.names import AGENT_LABELS
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.objects import Controller
from nodetopo.kube.api import DAEMONSETS

_RELEASE = "meta.helm.sh/release-name"
_CHART = "deploy/helm/nodetopo"


def agent_daemon_sets(evidence: Evidence) -> list[Controller]:
    return evidence.listed(DAEMONSETS, Controller, label_selector=AGENT_LABELS)


def is_from_chart(workload: Controller) -> bool:
    meta = workload.metadata
    return _RELEASE in meta.annotations and meta.labels.get("app.kubernetes.io/name") == "nodetopo"


def remedy(evidence: Evidence, *values: str, without_helm: str) -> str:
    """The `helm upgrade` that sets these values, or else `without_helm`. If the install is hidden, it gives both."""
    settings = [word for value in values for word in ("--set", value)]
    if (agents := evidence.optional(lambda: agent_daemon_sets(evidence))) is None:
        return f"With Helm, run `{shlex.join(['helm', 'upgrade', *settings])}`. Otherwise: {without_helm}"
    for meta in (each.metadata for each in agents):
        if release := meta.annotations.get(_RELEASE):
            words = ["helm", "upgrade", release, _CHART, "-n", meta.namespace, "--reuse-values", *settings]
            return f"Run `{shlex.join(words)}`."
    return without_helm


def agent_flags(evidence: Evidence, *flags: str) -> str:
    """The remedy that adds these flags to the agent. It gives no `--set`, which would replace the other flags."""
    agents = evidence.optional(lambda: agent_daemon_sets(evidence)) or ()
    if any(map(is_from_chart, agents)):
        return f"Add {' and '.join(flags)} to the Helm value `agent.extraArgs`, and run `helm upgrade`."
    return f"Give the agent {' and '.join(flags)} (Helm: agent.extraArgs)."
