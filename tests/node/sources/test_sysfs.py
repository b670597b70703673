import json
import shutil

import pytest

from nodetopo.model.base.errors import UnavailableError
from nodetopo.model.kubelet.checkpoints import Checkpoints
from nodetopo.model.kubelet.reconcile import PodResources, Readings, reconcile
from nodetopo.model.topology import nrt
from nodetopo.model.topology.hardware import Core, NumaZone
from nodetopo.model.topology.policies import Policies
from nodetopo.model.topology.snapshot import Options, build_snapshot
from nodetopo.node.sources.sysfs import read_hardware
from tests.lab import hardware

GIB = 1 << 30
# The online CPUs of each zone, as hwloc describes these machines.
MACHINES = {
    "128arm-2pa2n8cluster4co": dict.fromkeys(range(4), 32),
    "128ia64-17n4s2c": {**dict.fromkeys(range(16), 8), 16: 0},
    "16amd64-8n2c": dict.fromkeys(range(8), 2),
    "256ppc-8n8s4t": dict.fromkeys([0, 1, 4, 5, 8, 9, 12, 13], 32),
    "32em64t-2n8c": {0: 8, 1: 8},
    "48amd64-4pa2n6c-sparse": dict.fromkeys([0, 1, 2, 33, 34, 45, 72, 73], 6),
    "64amd64-4s2n4ca2co": dict.fromkeys(range(8), 8),
    "nvidia-dgx-gb10": {0: 20},
    "nvidiagpunumanodes": {0: 16, 8: 16, **dict.fromkeys(range(250, 256), 0)},
    "offline-cpu0-node0": {1: 8},
}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


@pytest.mark.parametrize("name", MACHINES)
def test_real_machines(name, shared_data, tmp_path):
    files = json.loads((shared_data / f"machines/{name}.json").read_text())
    machine = read_hardware(write(tmp_path, files))
    zones_of_cpus = list(machine.zone_of_cpus().values())
    assert {zone.id: zones_of_cpus.count(zone.id) for zone in machine.zones} == MACHINES[name]
    for zone in machine.zones:
        meminfo = files[f"devices/system/node/node{zone.id}/meminfo"].split()
        assert zone.memory["memory"] == int(meminfo[meminfo.index("MemTotal:") + 1]) * 1024
        assert list(zone.distances) == list(MACHINES[name])
        assert zone.distances[zone.id] == 10

    offer = PodResources(cpus=tuple(machine.zone_of_cpus()))
    found = reconcile(Readings((), machine, Policies(), offer, Checkpoints()))
    published = nrt.render(build_snapshot("n0", found.inventory, (), None, Options())).zones
    below_64 = [zone for zone in MACHINES[name] if zone < 64]
    assert [zone.name for zone in published] == [f"node-{zone}" for zone in range(below_64[-1] + 1)]
    assert [zone.name for zone in published if zone.resources] == [f"node-{zone}" for zone in below_64]
    assert {cost.name for zone in published for cost in zone.costs} == {f"node-{zone}" for zone in below_64}
    assert any("left out of the object" in each for each in found.warnings) == (len(below_64) < len(MACHINES[name]))


def test_cores_sockets_hugepages_and_core_types(tmp_path):
    hardware.write(hardware.two_sockets(2), tmp_path)
    machine = read_hardware(
        write(tmp_path / "sys", {"devices/cpu_core/cpus": "0-3\n", "devices/cpu_atom/cpus": "4-7\n"})
    )
    assert machine.cores == (Core(0, 0, (0, 4)), Core(0, 0, (1, 5)), Core(1, 1, (2, 6)), Core(1, 1, (3, 7)))
    assert machine.zones[1].memory == {"memory": 16 * GIB, "hugepages-2Mi": GIB, "hugepages-1Gi": 2 * GIB}
    assert machine.core_types == {"cpu_atom": "4-7", "cpu_core": "0-3"}


def test_a_kernel_without_numa_has_one_zone(tmp_path):
    hardware.write(hardware.two_sockets(2), tmp_path)
    shutil.rmtree(tmp_path / "sys/devices/system/node")
    machine = read_hardware(tmp_path / "sys")
    memory = {"memory": 32 * GIB, "hugepages-2Mi": 2 * GIB, "hugepages-1Gi": 4 * GIB}
    assert machine.zones == (NumaZone(0, memory, {0: 10}),)
    assert machine.zone_of_cpus() == dict.fromkeys(range(8), 0)


def test_a_directory_that_is_no_sysfs_is_named(tmp_path):
    with pytest.raises(UnavailableError, match="--sysfs"):
        read_hardware(tmp_path)
