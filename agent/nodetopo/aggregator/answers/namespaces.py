"""The answers about namespaces: their accounts and usage against their quotas."""

from collections import defaultdict

from msgspec.structs import replace

from nodetopo.aggregator.accounts.ledger import EMPTY_NAMESPACE
from nodetopo.aggregator.accounts.quotas import allowance
from nodetopo.aggregator.accounts.sums import added, sums
from nodetopo.aggregator.answers.dra import pending_devices
from nodetopo.aggregator.questions import Question, Route
from nodetopo.aggregator.usage.samples import NO_USE, used_units
from nodetopo.aggregator.view import View
from nodetopo.api import documents
from nodetopo.model.base.errors import quoted
from nodetopo.model.base.quantity import CPU, MEMORY, PODS, Amounts, base_unit, base_units
from nodetopo.model.catalog.quotas import Quota, limited_resource
from nodetopo.serving.errors import NotFoundError


def list_namespaces(asked: Question) -> documents.Items[documents.Namespace]:
    """Each namespace that has an unfinished pod or a quota."""
    view, limited = asked.state.view(), defaultdict(list)
    for quota in asked.state.cluster.catalog().quotas:
        limited[quota.namespace].append(quota)
    devices = pending_devices(asked)
    items = [
        _namespace(view, name, limited[name], devices.get(name, {})) for name in sorted({*view.namespaces, *limited})
    ]
    return documents.Items(items, age=asked.watches.age())


def get_namespace(asked: Question) -> documents.Namespace:
    """One namespace."""
    state, name, view = asked.state, asked.name, asked.state.view()
    catalog = state.cluster.catalog()
    quotas = list(catalog.quotas.in_namespace(name))
    if not (quotas or name in view.namespaces or name == state.settings.namespace or catalog.namespaces.get(name)):
        raise NotFoundError(f"no namespace {quoted(name)} is known")
    return replace(_namespace(view, name, quotas, pending_devices(asked).get(name, {})), age=asked.watches.age())


ROUTES = (Route("GET", "namespaces", list_namespaces), Route("GET", "namespaces/{name}", get_namespace))


def _namespace(view: View, name: str, quotas: list[Quota], devices: Amounts) -> documents.Namespace:
    account = view.namespaces.get(name, EMPTY_NAMESPACE)
    bound, pending, totals = account.bound, account.pending, view.totals
    allowed, headroom = allowance(quotas, bound.plus(pending.pods, pending.requested, pending.limits, 1))
    free = {resource: totals.free.get(resource, 0) for resource in (*totals.allocatable, *headroom)}
    if headroom.get(PODS) == 0:  # with no room for another pod, nothing else can be requested
        free = dict.fromkeys(free, 0)
    measured = view.measured_requests.get(name, NO_USE)
    known = {
        resource: amount for resource, amount in zip((CPU, MEMORY), measured.figures(), strict=False) if amount >= 0
    }
    return documents.Namespace(
        name=name,
        pods=documents.PodCounts(bound.pods, pending.pods),
        requested=sums(bound.requested),
        limits=sums(bound.limits),
        estimated=sums(added(bound.requested, account.guess)),
        pending=sums(added(pending.requested, devices)),
        used=used_units(view.namespace_usage.get(name, NO_USE).figures()),
        measured=documents.Measured(min(measured.with_cpu, measured.with_memory), base_units(known)),
        quota=base_units(allowed),
        free=sums({resource: min(amount, headroom.get(resource, amount)) for resource, amount in free.items()}),
        quotas=[_quota(quota) for quota in sorted(quotas, key=lambda quota: quota.name)],
    )


def _quota(quota: Quota) -> documents.QuotaDocument:
    hard, used = (
        {key: base_unit(limited_resource(key), each[key]) for key in sorted(each)} for each in (quota.hard, quota.used)
    )
    return documents.QuotaDocument(quota.name, hard, used, quota.scoped)
