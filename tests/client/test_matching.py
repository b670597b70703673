"""A selector, namespace or node that matches nothing is named, with an aggregator or without."""

import pytest

from tests.cli import installing
from tests.cli.running import run


@pytest.mark.parametrize("with_aggregator", [False, True])
def test_what_matched_nothing_is_named(lab, with_aggregator):
    lab.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n0", "labels": {"pool": "gpu"}}})
    way = [f"--kubeconfig={lab.kubeconfig}"]
    if with_aggregator:
        way.append(f"--aggregator={installing.start_aggregator(lab, '--usage-source=none').url}")
    for words, status, said in [
        ("outdated -l pool=gpus", 1, "no node matches pool=gpus"),
        ("outdated -l pool=gpus -o json", 1, "no node matches pool=gpus"),
        ("outdated -l pool=gpu -n default", 0, "No pod of an OnDelete DaemonSet is out of date"),
        ("outdated -n defualt", 1, "there is no namespace 'defualt'"),
        ("top pods -n defualt -o json", 1, "there is no namespace 'defualt'"),
        ("top namespaces -n defualt", 1, "namespace 'defualt'"),
        ("describe n0 -n defualt", 1, "there is no namespace 'defualt'"),
        ("doctor -n defualt", 1, "there is no namespace 'defualt'"),
        ("top pods --node n9", 1, "there is no node 'n9'"),
        ("top pods -n default -l a=b", 0, "No pods found in the namespace default that match a=b."),
        ("top -l pool=gpus -o json", 0, "No nodes found that match pool=gpus."),
        ("top zones -l pool=gpus", 0, "No zones found on nodes that match pool=gpus."),
        ("describe -l pool=gpus", 0, "No node matches pool=gpus."),
    ]:
        result = run(*words.split(), *way)
        assert result.status == status and said in result.err, words
