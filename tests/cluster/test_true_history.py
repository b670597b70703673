"""The cluster's state of a node, against a simulated kubelet whose true history the test knows."""

from collections import Counter
from random import Random

from msgspec.structs import astuple, replace

from nodetopo.cluster.agents.reports import AgentStatus, CachedReport
from nodetopo.cluster.pod_records import PodRecord
from nodetopo.cluster.settings import ClusterSettings
from nodetopo.cluster.state import ClusterState
from nodetopo.model.admission import Possibilities, outcomes, release
from nodetopo.model.objects.nodes import Node
from tests.model.admission import building
from tests.model.placement.judging import verdict_on

TOTALS = {"cpu": 10**6, "memory": 1 << 50, "pods": 500, building.GPU: 100}  # so that only zones are ever short


class World:
    """The API server, a kubelet that lags behind it, and an agent whose reports arrive late or never."""

    def __init__(self, random):
        self.random, self.count = random, 0
        policy = random.choice(["single-numa-node", "single-numa-node", "restricted"])
        self.inventory = building.node(policy, gpus=[[0], [0, 1], [1]])
        self.pods = {}  # as the API server has them
        self.inbox = []  # bindings and deletions that the kubelet has yet to hear of
        self.running, self.untold = set(), {}  # what the kubelet runs, and the phases that it has yet to write
        self.scanned, self.known = None, set()
        self.state = ClusterState(ClusterSettings())
        self.state.nodes.replace({"n": Node("n", "n", TOTALS, TOTALS)})
        self.state.pods.replace({})
        self.scan()
        self.deliver()

    def new_pod(self):
        random, self.count = self.random, self.count + 1
        containers = [
            building.container(
                f"c{index}",
                random.choice([1, 2, 2, 3, 4, 5, 6, 9]),
                f"{random.choice([1, 1, 4, 8, 14])}Gi",
                1 if random.random() < 0.2 else None,
            )
            for index in range(random.choice([1, 1, 2]))
        ]
        return replace(PodRecord(*astuple(building.pod(*containers, uid=f"p{self.count}"))), node="n")

    def write(self, uid, **fields):
        if uid in self.pods:
            self.pods[uid] = replace(self.pods[uid], **fields)
            self.state.pods.update(uid, self.pods[uid])

    def bind(self):
        pod = self.new_pod()
        self.pods[pod.uid] = pod
        self.inbox.append((pod, True))
        self.write(pod.uid)

    def delete(self):
        if self.pods:
            pod = self.pods.pop(self.random.choice(sorted(self.pods)))
            self.inbox.append((pod, False))
            self.state.pods.update(pod.uid, None)

    def terminate(self):
        if self.running:
            self.write(self.random.choice(sorted(self.running)), terminating=True)

    def hear(self, count=None):
        """The kubelet takes some events at once: deletions first, and then the new pods in an order of its own."""
        count = self.random.randint(0, len(self.inbox)) if count is None else count
        batch, self.inbox = self.inbox[:count], self.inbox[count:]
        deleted = {pod.uid for pod, bound in batch if not bound}
        for uid in sorted(deleted):
            self.stop(uid)
        for pod, _ in self.random.sample(batch, len(batch)):
            if pod.uid not in deleted:
                outcome = self.random.choice(list(outcomes(self.inventory, pod)))
                self.inventory, self.untold[pod.uid] = outcome.inventory, "Running" if outcome.admitted else "Failed"
                self.running |= {pod.uid} if outcome.admitted else set()

    def stop(self, uid):
        self.inventory = release(self.inventory, uid)
        self.running.discard(uid)

    def end(self):
        if self.running:
            uid = self.random.choice(sorted(self.running))
            self.stop(uid)
            self.untold[uid] = "Succeeded"

    def tell(self, phases=("Running", "Failed", "Succeeded")):
        for uid in [uid for uid, phase in self.untold.items() if phase in phases]:
            self.write(uid, phase=self.untold.pop(uid), acknowledged=True)

    def scan(self):
        self.known |= {uid for uid in sorted(self.running) if self.random.random() < 0.7}  # the agent's watch lags too
        accounted = (*sorted(self.running & self.known), *(uid for uid, pod in self.pods.items() if pod.finished))
        self.scanned = CachedReport(0, self.state.tick(), self.inventory, accounted, "", (), (), None, "", "")

    def deliver(self):
        self.state.set_agent_status("n", AgentStatus(report=self.scanned))

    def ask(self):
        """The state's verdict on a new pod, and whether the kubelet then admits it whatever it picks.

        What is then truly free must be among the state's possibilities.
        """
        self.tell(["Succeeded"])  # of an end that nobody has been told of, nobody can know
        pod = self.new_pod()
        state = self.state.node_state("n")
        while self.inbox:
            self.hear()
            self.let_go()
        self.let_go()
        possible = [Possibilities.of(each).free() for each in state.inventories()]
        assert not possible or Possibilities.of(self.inventory).free() in possible
        return verdict_on(state, pod.demand), all(outcome.admitted for outcome in outcomes(self.inventory, pod))

    def let_go(self):
        for uid in sorted(self.running & self.pods.keys()):
            if self.pods[uid].terminating and self.random.random() < 0.3:
                self.stop(uid)
                self.untold[uid] = "Succeeded"


STEPS = {"bind": 6, "hear": 5, "tell": 3, "delete": 2, "end": 2, "terminate": 1, "scan": 2, "deliver": 2}


def test_no_history_gives_a_false_yes_and_most_give_an_answer():
    answers = Counter()
    for seed in range(40):
        random = Random(seed)
        world = World(random)
        for _ in range(6):
            for step in random.choices(list(STEPS), list(STEPS.values()), k=random.randint(1, 8)):
                getattr(world, step)()
            verdict, admitted = world.ask()
            assert admitted or not verdict.admitted, f"seed {seed}"
            answers[verdict.admitted] += 1
            if random.random() < 0.5:
                world.scan()
                world.deliver()
    assert min(answers[True], answers[False]) > 0.2 * answers.total() > answers[None], answers


def test_once_all_is_told_the_state_is_the_kubelets_and_keeps_no_history():
    for seed in range(40):
        random = Random(seed)
        world = World(random)
        for step in random.choices(list(STEPS), list(STEPS.values()), k=40):
            getattr(world, step)()
        world.hear(len(world.inbox))
        world.known |= world.running
        for step in (world.tell, world.scan, world.deliver):
            step()
        assert not world.state.is_behind("n"), f"seed {seed}"
        assert world.inventory in world.state.node_state("n").inventories() or any(
            pod.terminating and not pod.finished for pod in world.pods.values()
        )
