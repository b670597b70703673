"""Pods with DRA claims, whose claims and templates are in the manifest or in the cluster."""

import json

import pytest

from nodetopo.aggregator.answers import fit
from nodetopo.aggregator.answers.fit_question import pods_of
from nodetopo.api.question import decode_question, encode_question
from nodetopo.model.base.errors import InputError
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.dra.slices import STANDARD_ZONE
from nodetopo.model.manifests.workloads import read_manifest
from nodetopo.model.objects.nodes import Node
from nodetopo.model.placement.node_state import NodeReport, NodeState
from tests.model.admission import building
from tests.model.admission.building import container
from tests.model.dra.building import catalog, claim, device, devices_of, gpus, request
from tests.model.planning.test_fit import IDLE, ROOM, SHARED, snapshot_of
from tests.model.planning.test_together import deployment

CLUSTER = catalog()


def node(name, *zones, held=(), idle=IDLE):
    about = Node(name, name, ROOM, ROOM, kubelet_version=(1, 36))
    return NodeState(about, (), NodeReport(idle), devices=devices_of(gpus(*zones), held))


def dra_object(kind, name, *requests, version="v1", **more):
    spec = {"devices": {"requests": requests, **more}}
    named = {"apiVersion": f"resource.k8s.io/{version}", "kind": kind, "metadata": {"name": name}}
    return named | {"spec": spec if kind == "ResourceClaim" else {"spec": spec}}


def template(name, *requests, **more):
    return dra_object("ResourceClaimTemplate", name, *requests, **more)


def user(name, replicas=1, app=SHARED, of="resourceClaimTemplateName", called="t"):
    return deployment(name, replicas, app, resourceClaims=[{"name": "gpus", of: called}])


def ask(nodes, *objects, cluster=CLUSTER, **options):
    """By way of what the command sends."""
    sent = encode_question(read_manifest(json.dumps(objects).encode(), "f", "ns"))
    assert b"private" not in sent
    return fit.answer(pods_of(decode_question(sent), snapshot_of(nodes, Catalog(cluster))), **options)


def test_a_claim_fits_only_where_enough_devices_are_free():
    nodes = [node("a", 0, 0, 1, 1), node("b", 0, 0, 1, 1, held=["g2", "g3"]), node("c")]
    config = [{"opaque": {"parameters": {"key": "private"}}}]
    for count, replicas in ((4, [1, 0, 0]), (2, [2, 1, 0]), ("All", [1, 0, 0])):
        answer = ask(nodes, template("t", request(count), config=config), user("a"))
        assert [(item.fits, item.replicas) for item in answer.items] == [(bool(each), each) for each in replicas]
    assert answer.items[2].reason == "DynamicResources"


def test_a_template_of_the_cluster_serves_and_a_change_to_it_is_seen():
    nodes = [node("a", 0, 0)]
    assert [ask(nodes, user("a"), cluster=catalog(claim("t", request(count)))).fits for count in (2, 3)] == [
        True,
        False,
    ]
    assert ask(nodes, user("a"), template("t", request(2)), cluster=catalog(claim("t", request(3)))).fits is True


def test_a_template_of_an_older_api_version_is_read_too():
    old = template("t", {"name": "r", "deviceClassName": "gpu", "count": 2}, version="v1beta1")
    assert ask([node("a", 0, 0, 1, 1)], old, user("a")).replicas.fit == 2


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (template("t", request=[request(4)]), "devices.request: unknown field"),
        (template("t", request(cuont=4)), "exactly.cuont: unknown field"),
        (template("t", request() | {"count": 4}), r"requests\[0\].count: unknown field"),
        (deployment("b", 1, resourceClaim=[]), "is it resourceClaims"),
        (user("b", of="template"), "template: unknown field"),
        (user("b", called=""), "needs either resourceClaimName or"),
        (
            deployment("b", 1, {"name": "a", "resources": {"claims": [{"name": "x"}]}}),
            "one of the pod's resourceClaims",
        ),
    ],
)
def test_a_mistake_that_would_hide_a_request_is_refused(wrong, cause):
    with pytest.raises(InputError, match=f"f:1: .*{cause}"):
        ask([], wrong, user("a"))


def test_replicas_that_share_a_claim_count_on_one_node():
    nodes, shared = [node("a", 0), node("b", 0)], dra_object("ResourceClaim", "t", request(1))
    answer = ask(nodes, shared, user("a", 9, of="resourceClaimName"))
    assert (answer.replicas.fit, "all go to one node" in answer.notes[-1]) == (7, True)
    for second, fits in ((3, True), (4, False)):
        users = user("a", 4, of="resourceClaimName"), user("b", second, of="resourceClaimName")
        assert ask(nodes, shared, *users, together=True).together.fits is fits


def test_a_claim_that_is_allocated_keeps_its_node_although_the_manifest_has_it():
    cluster = catalog(claim("t", request(1), holds=["g0"], node="b"))
    objects = dra_object("ResourceClaim", "t", request(1)), user("a", of="resourceClaimName")
    assert [item.fits for item in ask([node("a", 0), node("b")], *objects, cluster=cluster).items] == [False, True]


def test_the_zone_of_the_cpus_is_named_where_it_has_too_few_devices():
    lenient = building.node(policy="best-effort")
    nodes = [node("far", 0, 1, 1, idle=lenient), node("near", 0, 0, 1), node("strict", 0, 1, 1)]
    far, near, strict = ask(nodes, template("t", request(2)), user("a", app=container("app", 2))).items
    assert (far.fits, "node-0, which has too few free devices" in far.message, near.message) == (True, True, "")
    assert (strict.fits, strict.reason, "they would be in node-0" in strict.detail) == (False, "DeviceAlignment", True)


def test_devices_must_have_the_attribute_that_a_constraint_matches():
    for attribute, fits in ((STANDARD_ZONE, True), ("gpu.example.com/index", False), ("a.com/absent", False)):
        constrained = template("t", request(2), constraints=[{"matchAttribute": attribute}])
        assert ask([node("a", 0, 0)], constrained, user("a")).fits is fits


def test_what_is_not_modelled_or_cannot_be_read_is_never_a_yes():
    nodes = [node("a", 0, 0)]
    assert ask(nodes, template("t", request(1, adminAccess=True)), user("a")).fits is None
    assert ask(nodes, template("t", request(1)), user("a"), cluster=catalog(problem="forbidden")).fits is None
    assert ask(nodes, user("a")).fits is not True


def test_a_selector_that_fails_on_one_node_puts_every_node_in_doubt():
    odd = NodeState(Node("b", "b", ROOM, ROOM), (), NodeReport(IDLE), devices=devices_of([device("bare")]))
    nodes, picky = [node("a", 0), odd], template("t", request(1, 'device.attributes["gpu.example.com"].index == 0'))
    for _ in ("asked", "asked again"):
        answer = ask(nodes, picky, user("a"), together=True)
        assert (answer.items[0].fits, answer.fits, answer.together.fits) == (True, None, None)
        assert answer.notes[0].startswith("The scheduler may give it up")


def test_an_extended_resource_may_come_from_a_class():
    app = {"name": "app", "resources": {"limits": {"a.com/gpu": 2}}}
    answer = ask([node("a", 0, 0, 1, 1), node("b", 0)], deployment("a", 1, app), cluster=catalog(extended="a.com/gpu"))
    assert [(item.fits, item.replicas) for item in answer.items] == [(True, 2), (False, 0)]


def test_workloads_compete_for_devices_together():
    nodes, two = [node("a", 0, 0, 1, 1)], template("t", request(2))
    assert [ask(nodes, two, user("a"), user("b", count), together=True).together.fits for count in (1, 2)] == [
        True,
        False,
    ]
    first = template("first", request(1, 'device.attributes["gpu.example.com"].index == 0'))
    assert ask(nodes, two, first, user("any"), user("picky", called="first"), together=True).together.fits is None
