"""Whether the admission policy, which keeps each agent to its own node's object, applies to the real agents."""

from collections.abc import Iterator
from http import HTTPStatus

from nodetopo.doctor import installs
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Finding
from nodetopo.doctor.objects import Controller
from nodetopo.kube.api import ApiError, Kind
from nodetopo.kube.reviews import User
from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta

_POLICIES = Kind("admissionregistration.k8s.io/v1", "validatingadmissionpolicies")
_BINDINGS = Kind("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings")
_NAME = "agent-own-node"  # within any prefix and suffix


class _Condition(Value, frozen=True):
    expression: str


class _PolicySpec(Value, frozen=True):
    match_conditions: tuple[_Condition, ...] = ()


class _Policy(Value, frozen=True):
    metadata: Meta
    spec: _PolicySpec = _PolicySpec()


class _BindingSpec(Value, frozen=True):
    policy_name: str = ""
    validation_actions: tuple[str, ...] = ()


class _Binding(Value, frozen=True):
    metadata: Meta
    spec: _BindingSpec = _BindingSpec()


def confinement(evidence: Evidence, agents: Controller) -> Iterator[Finding]:
    """A finding if the admission policy is installed to no effect. To do without it is no fault."""
    try:
        policies = [each for each in evidence.listed(_POLICIES, _Policy) if _NAME in each.metadata.name]
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:  # as before Kubernetes 1.30
            raise
        return
    if not policies:
        return
    bindings = evidence.listed(_BINDINGS, _Binding)
    enforced = {each.spec.policy_name for each in bindings if "Deny" in each.spec.validation_actions}
    faults = {policy.metadata.name: _fault(policy, agents.account, enforced) for policy in policies}
    if all(faults.values()):
        again = installs.remedy(evidence, "admissionPolicy.enabled=true", without_helm="Run `kubectl apply -k .`.")
        yield Finding(
            "AdmissionPolicyUnbound",
            "warning",
            f"The admission policy does not bind {agents.account.username}, as whom the agents of {agents} run. Any "
            "one node's token may write every node's topology object.",
            f"{again} This version's policy holds in any namespace, for a service account whose name has "
            "nodetopo-agent in it.",
            details=[f"{name}: {fault}" for name, fault in faults.items()],
        )


def _fault(policy: _Policy, account: User, enforced: set[str]) -> str:
    if policy.metadata.name not in enforced:
        return "no binding enforces it with Deny"
    unmet = (each.expression for each in policy.spec.match_conditions if not _holds(each.expression, account))
    return next((f"it applies only if {expression}" for expression in unmet), "")


def _holds(expression: str, account: User) -> bool:
    import celpy  # slow to import, and needed only where a policy is installed
    from celpy.adapter import json_to_cel
    from celpy.celparser import CELParseError
    from celpy.evaluation import CELEvalError

    request = json_to_cel({"userInfo": {"username": account.username, "groups": [*account.groups]}})
    environment = celpy.Environment()
    try:
        return bool(environment.program(environment.compile(expression)).evaluate({"request": request}))
    except (CELParseError, CELEvalError):
        raise UnavailableError(f"cannot tell whom the admission policy's condition {expression} binds") from None
