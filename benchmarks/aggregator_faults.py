"""How soon `fit` stops saying yes after a fault on a quiet node, with a real kubelet, agent and aggregator."""

from tests.aggregator.process import start
from tests.cluster.faults import AGENTS, FAULTS, Quiet
from tests.lab import isolation
from tests.lab.cluster import Cluster


def main() -> None:
    isolation.isolate()
    with Cluster() as lab:
        lab.install_crd()
        quiet = Quiet(lab, start(lab, f"--agent-url={AGENTS}").url)
        for name, fault in FAULTS.items():
            print(f"{name:58} {fault(quiet):5.1f} s", flush=True)


if __name__ == "__main__":
    main()
