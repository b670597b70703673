"""Short jobs on four real kubelets, while the extender, the agents and the kubelets are killed at random."""

import argparse
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator

from benchmarks.extender import schedulers
from benchmarks.extender.waits import Waits
from tests.extender import scenarios
from tests.extender.scenarios import GPU, PODS
from tests.lab import isolation
from tests.lab.cluster import Cluster
from tests.lab.node import Node
from tests.lab.pods import container, pod
from tests.model.placement import objects

_AT_ONCE = 24  # jobs that exist and have not ended; about half of them fit


def jobs(chance: random.Random, count: int) -> Iterator[list[dict]]:
    """Each job's objects. It runs for 0.5 s. Most have several containers, a tenth a volume, a tenth a priority."""

    def part(name: str, most: int, gpus: float = 0, command: tuple = ("sleep", "0.5"), **more: object) -> dict:
        limits = {"cpu": chance.randint(2, most), "memory": f"{chance.randint(1, 3)}Gi"}
        return container(name, limits | ({GPU: 1} if chance.random() < gpus else {}), command=list(command), **more)

    shapes = [
        lambda: ([part("app", 14, 0.3)], []),
        lambda: ([part("app", 8, 0.6)], [part("init", 6, command=("exit", "0"))]),
        lambda: ([part("app", 8, 0.6)], [part("sidecar", 3, command=(), restartPolicy="Always")]),
        lambda: ([part("first", 6), part("second", 8, 0.5)], []),
    ]
    for number in range(count):
        (apps, inits), name, claim = chance.choice(shapes)(), f"job-{number}", []
        spec = {"priorityClassName": "urgent"} if chance.random() < 0.1 else {}
        if chance.random() < 0.1:
            claim, spec["volumes"] = list(scenarios.local_claim(name, scenarios.KUBELETS)), objects.uses(name)
        yield [*claim, pod(name, containers=apps, initContainers=inits, restartPolicy="Never", **spec)]


class Killer(threading.Thread):
    """Every 3 to 9 seconds it kills one process, and starts it again within a second."""

    def __init__(self, lab: Cluster, nodes: list[Node], extender: object, chance: random.Random) -> None:
        super().__init__(daemon=True)
        self.kills, self.stopped = Counter(), threading.Event()
        self.caught: set[str] = set()  # the pods that were on a node when its kubelet was killed
        self._lab, self._nodes, self._extender, self._chance = lab, nodes, extender, chance

    def run(self) -> None:
        while not self.stopped.wait(self._chance.uniform(3, 9)):
            kind, node = self._chance.choice(["extender", "agent", "kubelet"]), self._chance.choice(self._nodes)
            if process := {"extender": self._extender, "agent": node.agent, "kubelet": node}[kind]:
                process.stop()
                self.kills[kind] += 1
                if kind == "kubelet":
                    self.caught.update(each["metadata"]["name"] for each in node.pods())
                time.sleep(self._chance.random())
                self._restart(kind, node)

    def _restart(self, kind: str, node: Node) -> None:
        if kind == "extender":
            self._extender = scenarios.start_extender(self._lab, port=self._extender.port)
        elif kind == "agent":
            node.agent = node.start_agent()
        else:
            node.start()


def run_queue(lab: Cluster, queue: Iterator[list[dict]], killer: Killer, waits: Waits, seconds: float) -> Counter:
    outcomes, open_jobs, deadline = Counter(), set(), time.monotonic() + seconds
    while time.monotonic() < deadline:
        while len(open_jobs) < _AT_ONCE and (made := next(queue, None)):
            open_jobs.add([lab.add(each) for each in made][-1]["metadata"]["name"])
        if not open_jobs:
            break
        time.sleep(0.2)
        ended = waits.look()
        for name in open_jobs & ended.keys():
            open_jobs.remove(name)
            outcome = ended[name]
            if outcome not in ("Succeeded", "preempted"):
                outcome = "ended by a kubelet's restart" if name in killer.caught else f"rejected with {outcome}"
                print(f"  {name} was {outcome}: {waits.messages[name]}", flush=True)
            outcomes[outcome] += 1
            lab.delete(f"{PODS}/{name}", force=True)
    return outcomes + Counter({"not done in time": len(open_jobs) + sum(1 for _ in queue)})


def run_seed(name: str, seed: int, args: argparse.Namespace) -> tuple[Counter, dict[str, float]]:
    with Cluster() as lab:
        lab.install_crd()
        nodes = [
            scenarios.add_node(lab, each, gpus=[0, 0, 1, 1], **scenarios.KUBELETS[each]) for each in scenarios.KUBELETS
        ]
        for each in (objects.storage_class("local", objects.NO_PROVISIONER), objects.priority_class("urgent", 9)):
            lab.add(each)
        lab.start_controller_manager(["persistentvolume-binder"], "--pvclaimbinder-sync-period=1s")
        killer = Killer(lab, nodes, schedulers.start(name, lab, nodes), random.Random(f"kills/{seed}"))
        with Waits(lab) as waits:
            killer.start()
            began = time.monotonic()
            outcomes = run_queue(lab, jobs(random.Random(seed), args.jobs), killer, waits, args.timeout)
            killer.stopped.set()
            killer.join()
        longest = sorted(waits.longest.items(), key=lambda each: -each[1])[:3]
        print(f"{name}, seed {seed}: {dict(outcomes)} in {time.monotonic() - began:.0f} s; killed {dict(killer.kills)}")
        print(f"  longest beside room: {', '.join(f'{job} {seconds:.1f} s' for job, seconds in longest)}", flush=True)
        return outcomes + Counter(kills=killer.kills.total()), waits.longest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=300, help="for each seed")
    parser.add_argument("--schedulers", nargs="+", choices=schedulers.available(), default=schedulers.available()[1:])
    parser.add_argument("--timeout", type=float, default=300, metavar="SECONDS", help="for one seed")
    args = parser.parse_args()
    isolation.isolate()
    for name in args.schedulers:
        results = [run_seed(name, args.first_seed + seed, args) for seed in range(args.seeds)]
        waits = [seconds for _, longest in results for seconds in longest.values()]
        print(f"{name}: {dict(sum((outcomes for outcomes, _ in results), Counter()))}")
        print(f"  {sum(each > 5 for each in waits)} waited over 5 s beside room; the longest {max(waits):.1f} s")


if __name__ == "__main__":
    main()
