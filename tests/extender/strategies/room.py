"""What the strategies' tests on the lab share."""

from nodetopo.model.objects.pod_groups import COSCHEDULING_LABEL, KUEUE_COUNT, KUEUE_LABEL
from tests.extender import scenarios
from tests.extender.scenarios import PODS, pinned
from tests.lab.waiting import until
from tests.model.placement import objects
from tests.node.observing import metric

POD_GROUPS = "/apis/scheduling.x-k8s.io/v1alpha1/namespaces/default/podgroups"


class Scheduling:
    """The stock scheduler with an extender that can be killed."""

    def __init__(self, lab, *flags, agents=scenarios.AGENTS, kubeconfig=None, **config):
        self._lab, self._flags, self._more = lab, flags, {"agents": agents, "kubeconfig": kubeconfig}
        self.extender = scenarios.start_extender(lab, *flags, **self._more)
        self.scheduler = lab.start_scheduler(
            **scenarios.extender_config(self.extender), podMaxBackoffSeconds=2, **config
        )

    def kill(self):
        self.extender.stop()

    def restart(self, wait=True):
        self.kill()
        self.extender = scenarios.start_extender(
            self._lab, *self._flags, port=self.extender.port, wait=wait, **self._more
        )

    def count(self, name, **labels):
        return sum(metric(self.extender, f"nodetopo_extender_{name}", **labels))


def add_priorities(lab):
    for name, value in (("middling", 5), ("urgent", 9)):
        lab.add(objects.priority_class(name, value))
    lab.add(objects.priority_class("patient", 8, preemptionPolicy="Never"))


def slow_to_end(manifest, seconds):
    """The pod holds its zone for that long after its deletion."""
    manifest["spec"]["terminationGracePeriodSeconds"] = seconds
    manifest["spec"]["containers"][0]["lifecycle"] = {"preStop": {"sleep": {"seconds": seconds}}}
    return manifest


def labelled(manifest, **labels):
    manifest["metadata"].setdefault("labels", {}).update(labels)
    return manifest


def members(group, count, cpus=12, *, total=None, form="kueue", **spec):
    for index in range(count):
        member = pinned(f"{group}-{index}", cpus, **spec)
        if form == "kueue":
            member["metadata"]["annotations"] = {KUEUE_COUNT: str(count if total is None else total)}
        yield labelled(member, **{KUEUE_LABEL if form == "kueue" else COSCHEDULING_LABEL: group})


def install_pod_groups(lab):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "scheduling.x-k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "PodGroup", "plural": "podgroups"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    approval = {"api-approved.kubernetes.io": "unapproved, for a test"}
    name = "podgroups.scheduling.x-k8s.io"
    lab.add(
        objects.manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, annotations=approval, spec=spec)
    )
    until(lambda: lab.get(POD_GROUPS) and lab.get("/apis/scheduling.x-k8s.io/v1alpha1"), "the CRD of PodGroups")


def add_pod_group(lab, name, minimum):
    lab.create(
        POD_GROUPS, objects.manifest("scheduling.x-k8s.io/v1alpha1", "PodGroup", name, spec={"minMember": minimum})
    )


def condition(lab, name, kind):
    """The reason and the message; both empty if the pod has no such condition."""
    listed = lab.get(f"{PODS}/{name}")["status"].get("conditions", ())
    found = next((each for each in listed if each["type"] in (kind, f"nodetopo.io/{kind}")), {})
    return found.get("reason", ""), found.get("message", "")


def until_told(lab, name, kind, reason, seconds=30):
    """The message of the pod's condition, once that has this reason."""
    until(lambda: condition(lab, name, kind)[0] == reason, f"{reason} on {name}", seconds)
    return condition(lab, name, kind)[1]


def ending(lab):
    return {each["metadata"]["name"] for each in lab.get(PODS)["items"] if "deletionTimestamp" in each["metadata"]}


def staying(lab):
    """The pods that have a node, and are not ending."""
    return {name for name, node in scenarios.nodes_of(lab).items() if node} - ending(lab)
