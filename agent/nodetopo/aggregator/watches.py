"""The watches that the aggregator has beyond the extender's."""

from nodetopo.aggregator.rollouts import node_groups, revisions
from nodetopo.aggregator.state import AggregatorState
from nodetopo.cluster.watches import Watches
from nodetopo.kube import api as kinds
from nodetopo.kube.api import Api
from nodetopo.model.catalog.catalog import CATALOG_KINDS

_FOR_ACCOUNTS = ("quotas", "namespaces")
# Only `fit` and the plans need these.
FOR_PLACEMENT = tuple(field for field in CATALOG_KINDS if field not in _FOR_ACCOUNTS)


def aggregator_watches(api: Api, state: AggregatorState, *, placement: bool = True) -> Watches:
    watches = Watches(api, state.cluster)
    watches.add_catalog(CATALOG_KINDS if placement else _FOR_ACCOUNTS)
    watches.add(kinds.DAEMONSETS, revisions.DaemonSetJson, revisions.to_daemon_set, state.daemon_sets, namespaced=True)
    watches.add(kinds.REVISIONS, revisions.RevisionJson, revisions.to_revision, state.revisions, namespaced=True)
    watches.add(kinds.NODE_GROUPS, node_groups.NodeGroupJson, node_groups.to_group, state.groups, often_absent=True)
    return watches
