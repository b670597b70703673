"""`fit` never says yes to a pod that a real kubelet then rejects, whatever becomes of the agent."""

import json
import os
import signal
from collections import Counter
from random import Random

from nodetopo.cluster import collector
from nodetopo.kube.login.loading import connect
from tests.cluster.faults import AGENTS, FAULTS, GPU, Quiet, cpus, fits
from tests.lab.hardware import two_sockets
from tests.lab.pods import pod
from tests.lab.waiting import until

# A longer run with other pods: HISTORY_SEED=7 HISTORY_ROUNDS=300 pytest -k random_pods
SEED, ROUNDS = int(os.environ.get("HISTORY_SEED", "0")), int(os.environ.get("HISTORY_ROUNDS", "24"))


def random_pod(random, name):
    def limits():
        asked = {"cpu": random.choice([1, 2, 3, 4, 6, 8, 10, 18]), "memory": f"{random.choice([1, 1, 2, 5])}Gi"}
        return asked | ({GPU: 1} if random.random() < 0.2 else {})

    return pod(name, *(limits() for _ in range(random.choice([1, 1, 2]))), restartPolicy="Never")


def catch_up(served, node):
    """Wait until the aggregator has heard of all that the API server has been told. Statuses may yet be to come."""
    state = served.aggregator.routes.state.cluster

    def told():
        pods = node.pods()
        return {(each["metadata"]["uid"], "deletionTimestamp" in each["metadata"]) for each in pods}

    until(lambda: told() == {(each.uid, each.terminating) for each in state.pods_on(node.name)}, "the watch")


def test_random_pods_come_and_go_while_agents_are_frozen_and_thawed(lab, serve, monkeypatch):
    # A silent agent soon makes its node unknown. Without that guard the replay alone must be right.
    monkeypatch.setattr(collector, "_SILENT_STEPS", 10**6)
    random, answers = Random(SEED), Counter()
    nodes = [
        lab.add_node("single", two_sockets(8)),
        lab.add_node("wide", two_sockets(8), topologyManagerPolicy="restricted"),
    ]
    agents, frozen = {}, set()
    for node in nodes:
        node.add_devices(GPU, {"g0": [0], "g1": [0, 1], "g2": [1]})
        agents[node] = node.start_agent()
    served = serve(connect(str(lab.kubeconfig)), agent_url=AGENTS)
    until(lambda: all(fits(served.url, node, pod("p", {GPU: 1})) for node in nodes), "the first reports")

    for turn in range(ROUNDS):
        node = random.choice(nodes)
        if random.random() < 0.5:
            frozen ^= {node}
            agents[node].send_signal(signal.SIGSTOP if node in frozen else signal.SIGCONT)
        running = [each for each in node.pods() if each["status"]["phase"] == "Running"]
        leaving = random.sample(running, min(len(running), random.choice([0, 1, 1, 2])))
        ending = []
        for step, each in enumerate(random.sample([*leaving, None], len(leaving) + 1)):
            if each is None:
                if random.random() < 0.6:
                    node.bind(random_pod(random, f"started-{turn}-{step}"))
            elif random.random() < 0.2:
                node.runtime.finish_pod(each["metadata"]["name"])
                ending.append(each["metadata"]["uid"])
            else:
                lab.delete(f"/api/v1/namespaces/default/pods/{each['metadata']['name']}", force=random.random() < 0.7)
        for uid in ending:  # of an end that the kubelet has told nobody, nobody can know
            until(
                lambda uid=uid: not (seen := served.aggregator.routes.state.cluster.pod(uid)) or seen.finished,
                "the end",
            )
        catch_up(served, node)
        asked = random_pod(random, f"asked-{turn}")
        answer = fits(served.url, node, asked)
        answers[answer, node in frozen] += 1
        if answer:
            status = node.run(asked)
            assert status["phase"] == "Running", (turn, status)
    print("answers by (fits, frozen):", dict(answers))
    assert answers[True, True] + answers[True, False] >= ROUNDS / 4, answers
    assert answers[True, True] >= ROUNDS / 20, answers


def test_each_fault_on_a_quiet_node_soon_ends_the_yes(lab, serve):
    quiet = Quiet(lab, serve(connect(str(lab.kubeconfig)), agent_url=AGENTS, usage_interval=1e9).url)
    for fault in FAULTS.values():
        assert (
            fault(quiet) < 20
        )  # the next status of the Node takes 30 s. benchmarks/aggregator_faults.py has the times


def test_two_pods_that_start_under_a_frozen_agent_leave_no_zone_for_a_third(lab, serve, monkeypatch):
    monkeypatch.setattr(collector, "_SILENT_STEPS", 10**6)
    node = lab.add_node("n0", two_sockets(8))
    agent = node.start_agent()
    served = serve(connect(str(lab.kubeconfig)), agent_url=AGENTS)
    until(lambda: fits(served.url, node, cpus("third", 10)), "the first report")
    agent.send_signal(signal.SIGSTOP)
    assert [node.run(cpus(name, 10))["phase"] for name in ("first", "second")] == ["Running"] * 2
    catch_up(served, node)
    assert not fits(served.url, node, cpus("third", 10))
    assert node.run(cpus("third", 10))["reason"] == "TopologyAffinityError"


def test_a_topology_policy_that_the_file_does_not_name_gives_no_false_yes(lab, serve):
    node = lab.add_node("flagged", two_sockets(8))
    silent = node.dir / "silent.json"
    silent.write_text(json.dumps({key: value for key, value in node.config.items() if key != "topologyManagerPolicy"}))
    node.start_agent(f"--kubelet-config-uri=file://{silent}")
    url = serve(connect(str(lab.kubeconfig)), agent_url=AGENTS).url
    for name in ("a", "b"):
        until(lambda: fits(url, node, cpus("asked", 10)), "a yes that holds under every policy")
        node.run(cpus(name, 10))
    until(lambda: fits(url, node, cpus("asked", 4)), "a yes for what is left in one zone")
    assert (fits(url, node, cpus("asked", 8)), fits(url, node, cpus("asked", 14))) == (None, False)
    assert node.run(cpus("c", 8))["reason"] == "TopologyAffinityError"
