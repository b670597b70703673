"""The extender on the lab: how to start it, and the scenarios that its tests and benchmarks share."""

import random
import sys
import time

import requests

from tests.lab.agent import PORT
from tests.lab.hardware import two_sockets
from tests.lab.pods import container, pod
from tests.lab.processes import Server, free_port
from tests.lab.waiting import until
from tests.model.placement import objects

GPU = "example.com/gpu"
PODS = "/api/v1/namespaces/default/pods"
AGENTS = f"http://{{address}}:{PORT}"
PREEMPTIBLE = {"first-8": 8, "second-8": 8, "first-6": 6, "second-6": 6}  # named for the zone that each lands in
KUBELETS = {
    "container": {},
    "pod": {"topologyManagerScope": "pod"},
    "restricted": {"topologyManagerPolicy": "restricted"},
    "whole-cores": {"cpuManagerPolicyOptions": {"full-pcpus-only": "true"}, "reservedSystemCPUs": "0,16"},
}


def add_nodes(lab, names=tuple(KUBELETS), *, agents=True):
    """Nodes of two zones, each with 16 CPUs, 13Gi and two GPUs."""
    nodes = [lab.add_node(name, two_sockets(8), **KUBELETS[name]) for name in names]
    for node in nodes:
        node.add_devices(GPU, {f"gpu-{number}": [number // 2] for number in range(4)})
    for agent in [node.start_agent() for node in nodes if agents]:
        agent.until(lambda agent=agent: agent.get("/readyz").ok, "the agent")
    return nodes


def start_extender(lab, *flags, port=None, agents=AGENTS, kubeconfig=None, wait=True):
    port, http = port or free_port(), requests.Session()
    http.trust_env = False
    options = [f"--port={port}", f"--kubeconfig={kubeconfig or lab.kubeconfig}", f"--agent-url={agents}", *flags]
    command = [sys.executable, "-m", "nodetopo", "extender", *options]
    extender = lab.adopt(Server("extender", command, lab.dir, f"http://127.0.0.1:{port}", http))
    extender.port = port
    extender.until(lambda: not wait or extender.get("/readyz").ok, "the extender to sync", 120)
    return extender


def extender_config(extender, **more):
    """What a KubeSchedulerConfiguration needs."""
    verbs = {f"{verb}Verb": verb for verb in ("filter", "prioritize", "bind", "preempt")}
    entry = {"urlPrefix": extender.url, **verbs, "weight": 10, "nodeCacheCapable": True, "httpTimeout": "30s"}
    return {"extenders": [entry | more]}


def mixed_jobs(seed, count=60, seconds=3):
    """Jobs of 2 to 20 CPUs, with memory, GPUs, sidecars, init containers or two containers. Each fits an idle node."""
    chance = random.Random(seed)

    def part(name, cpus, gibs=1, gpus=0, lasts=seconds, **more):
        limits = {"cpu": cpus, "memory": f"{gibs}Gi"} | ({GPU: gpus} if gpus else {})
        return container(name, limits, **({"command": ["sleep", str(lasts)]} if lasts is not None else {}), **more)

    def size(most):
        return chance.randint(2, most)

    shapes = [
        lambda: ([part("app", size(14))], []),
        lambda: ([part("app", size(14))], []),
        lambda: ([part("app", size(8), gibs=chance.randint(6, 11))], []),
        lambda: ([part("app", size(12), gpus=chance.randint(1, 2))], []),
        lambda: ([part("app", size(10))], [part("sidecar", size(4), lasts=None, restartPolicy="Always")]),
        lambda: ([part("app", size(8))], [part("init", size(14), lasts=0)]),
        lambda: ([part("first", size(10)), part("second", size(10))], []),
    ]
    for number in range(count):
        wide = chance.random() < 0.05  # only `restricted` takes it, and only if its memory spans both zones too
        apps, inits = ([part("app", chance.choice([18, 20]), gibs=16)], []) if wide else chance.choice(shapes)()
        yield pod(f"job-{number}", containers=apps, initContainers=inits, restartPolicy="Never")


def run_jobs(lab, jobs, seconds, on_progress=lambda _: None):
    """How each job ended, by name: "Succeeded", the kubelet's reason, or "Pending" if the time ran out."""
    outcomes = dict.fromkeys((lab.add(job)["metadata"]["name"] for job in jobs), "Pending")
    deadline = time.monotonic() + seconds
    while "Pending" in outcomes.values() and time.monotonic() < deadline:
        time.sleep(0.5)
        for each in lab.get(f"{PODS}?fieldSelector=status.phase!=Pending,status.phase!=Running")["items"]:
            outcomes[each["metadata"]["name"]] = each["status"].get("reason", each["status"]["phase"])
        on_progress(sum(outcome != "Pending" for outcome in outcomes.values()))
    for collection in (PODS, "/api/v1/namespaces/default/events"):  # the lab would delete hundreds one by one
        lab.delete(collection, force=True)
    return outcomes


def pinned(name, cpus, **spec):
    return pod(name, {"cpu": cpus, "memory": "1Gi"}, **spec)


def deployment(name, template):
    labels = {"app": name}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": template["spec"]}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def prepare_preemption(lab, node):
    """Fill each zone with pods of 8 and 6 CPUs, and return an urgent pod of 14. By totals both sixes would go."""
    for name, cpus in PREEMPTIBLE.items():
        assert node.run(pinned(name, cpus))["phase"] == "Running"
        time.sleep(1 if name == "second-8" else 0)  # the scheduler spares the older pods, and ages are in seconds
    lab.add({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 9})
    return pinned("urgent", 14, priorityClassName="urgent", nodeSelector={"kubernetes.io/hostname": node.name})


def start_scheduling(lab, *flags, **config):
    """The extender, once a scheduler with these flags and settings is using it."""
    extender = start_extender(lab)
    lab.start_scheduler(*flags, **extender_config(extender), **config)
    return extender


def add_node(lab, name, machine=None, gpus=None, **config):
    """By default two zones, of 15 and 16 CPUs. `gpus` has each one's zone. The node's `agent` is ready."""
    node = lab.add_node(name, machine or two_sockets(8), **config)
    if gpus:
        node.add_devices(GPU, {f"gpu-{number}": [zone] for number, zone in enumerate(gpus)})
    node.agent = agent = node.start_agent()
    agent.until(lambda: agent.get("/readyz").ok, "the agent")
    return node


def local_claim(name, nodes):
    """A claim that waits for its pod, with a volume on each of the nodes that only it can have."""
    labels = {"for": name}
    yield from (objects.volume(f"{name}-{on}", "local", on={objects.HOST: [on]}, labels=labels) for on in nodes)
    yield objects.claim(name, "local", selector=objects.selector(**labels))


def events(lab):
    """The extender's, each as its reason and the name of its object."""
    listed = lab.get("/api/v1/events?fieldSelector=source=nodetopo-extender")["items"]
    return {(each["reason"], each["involvedObject"]["name"]) for each in listed}


def nodes_of(lab):
    return {each["metadata"]["name"]: each["spec"].get("nodeName") for each in lab.get(PODS)["items"]}


def until_phases(lab, **wanted):
    """Fails at once if a kubelet rejects a pod."""

    def is_reached():
        now = phases(lab)
        return "Failed" in now.values() or wanted.items() <= now.items()

    until(is_reached, f"the phases {wanted}", 40)
    assert [each["status"] for each in lab.get(PODS)["items"] if each["status"]["phase"] == "Failed"] == []


def until_refused(lab, name, words):
    until(lambda: lab.get(f"{PODS}/{name}")["spec"].get("nodeName") or words in unscheduled_message(lab, name), words)
    assert not lab.get(f"{PODS}/{name}")["spec"].get("nodeName")


def phases(lab):
    return {each["metadata"]["name"]: each["status"]["phase"] for each in lab.get(PODS)["items"]}


def unscheduled_message(lab, name):
    def message():
        return next((each.get("message") for each in lab.get(f"{PODS}/{name}")["status"]["conditions"]), None)

    return until(message, f"the scheduler's word on {name}")
