"""Checkpoints as newer kubelets write them."""

import json

import pytest

from nodetopo.model.kubelet.checkpoints import parse_cpu_checkpoint, parse_memory_checkpoint
from nodetopo.model.kubelet.free_memory import is_half_written
from nodetopo.model.topology.inventory import MemoryBlock


@pytest.mark.parametrize("pod_entry", [{}, {"memoryBlocks": None}, {"memoryBlocks": []}])
def test_a_pod_entry_without_blocks_leaves_those_of_its_containers(pod_entry):
    content = {
        "policyName": "Static",
        "machineState": {"0": {"memoryMap": {"memory": {"reserved": 5}}}},
        "entries": {"u": {"app": [{"numaAffinity": [0], "type": "memory", "size": 5}]}},
        "podEntries": {"u": pod_entry},
    }
    checkpoint = parse_memory_checkpoint(json.dumps(content).encode())
    assert checkpoint.entries == {"u": {"app": (MemoryBlock("memory", 5, (0,)),)}}
    assert not is_half_written(checkpoint)


def test_a_pod_entry_without_cpus_holds_none():
    content = {"policyName": "static", "defaultCpuSet": "0", "entries": {"u": {"app": "1"}}, "podEntries": {"u": {}}}
    assert parse_cpu_checkpoint(json.dumps(content).encode()).entries == {"u": {"app": (1,)}}
