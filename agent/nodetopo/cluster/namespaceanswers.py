"""The answers about namespaces: their accounts and usage against their quotas."""

from collections import defaultdict
from collections.abc import Iterable

from nodetopo.cluster import answers
from nodetopo.cluster.ledger import EMPTY_NAMESPACE
from nodetopo.cluster.nodeanswers import sums
from nodetopo.cluster.quotas import Quota, allowance, quota_answer
from nodetopo.cluster.samples import used_units
from nodetopo.cluster.state import View
from nodetopo.cluster.tally import added
from nodetopo.model.pods import Pod
from nodetopo.model.quantity import base_units
from nodetopo.model.usage import Used, sum_used


def namespace_answers(view: View, pods: Iterable[Pod], quotas: Iterable[Quota]) -> list[answers.Namespace]:
    """For each namespace that has an unfinished pod or a quota."""
    used, limited = defaultdict(list), defaultdict(list)
    for pod in pods:
        if (sample := view.samples.get(pod.node)) and (usage := sample.pods.get(pod.uid)):
            used[pod.namespace].append(usage.used)
    for quota in sorted(quotas, key=lambda quota: quota.name):
        limited[quota.namespace].append(quota)
    return [namespace_answer(view, name, used[name], limited[name]) for name in sorted({*view.namespaces, *limited})]


def namespace_answer(view: View, name: str, used: list[Used], quotas: list[Quota]) -> answers.Namespace:
    account = view.namespaces.get(name, EMPTY_NAMESPACE)
    bound, pending, totals = account.bound, account.pending, view.totals
    allowed, headroom = allowance(quotas, bound.plus(pending.pods, pending.requested, pending.limits, 1))
    free = {resource: totals.free.get(resource, 0) for resource in (*totals.allocatable, *headroom)}
    return answers.Namespace(
        name=name,
        pods=answers.PodCounts(bound.pods, pending.pods),
        requested=sums(bound.requested),
        limits=sums(bound.limits),
        estimated=sums(added(bound.requested, account.guess)),
        pending=sums(pending.requested),
        used=used_units(sum_used(used)),
        quota=base_units(allowed),
        free=sums({resource: min(amount, headroom.get(resource, amount)) for resource, amount in free.items()}),
        quotas=[quota_answer(quota) for quota in quotas],
    )
