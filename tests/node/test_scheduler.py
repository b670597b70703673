"""The real topology-aware scheduler, with its reserve cache on, runs every job and has none rejected.

A resync between a binding and its signing can still fail it, more often under load.
docs/tasks/use-scheduler-plugins.md has that limit.
"""

import pytest

from tests.lab import peers
from tests.lab.hardware import Machine, Numa, two_sockets
from tests.node.jobs import JOBS, run_jobs

SITUATIONS = {
    "pods-deleted-when-done": (two_sockets(8), {}, True),
    "finished-pods-stay": (two_sockets(8), {}, False),
    "zones-0-and-8": (Machine((Numa(0, socket=0, cores=8), Numa(8, socket=1, cores=8))), {}, True),
    "memory-manager-none": (two_sockets(8), {"memoryManagerPolicy": "None", "reservedMemory": []}, True),
}


@pytest.mark.parametrize("situation", SITUATIONS)
def test_all_jobs_run_and_none_is_rejected(lab, situation):
    program = peers.program("kube-scheduler")
    machine, config, delete_when_done = SITUATIONS[situation]
    assert run_jobs(lab, program, machine, config, delete_when_done=delete_when_done) == {"Succeeded": JOBS}
