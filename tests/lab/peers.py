"""Other projects' programs, to run beside ours. They are built elsewhere and put in the directory $PEERS."""

import os
from pathlib import Path

import pytest

from tests.lab.node import Node
from tests.lab.processes import Process, free_port

PUBLISHERS = ("nfd-topology-updater", "resource-topology-exporter")
NAMES = ("kube-scheduler", "cluster-autoscaler", *PUBLISHERS)

# A root of its own, with the node's sysfs where each peer expects it.
_SEE_THE_NODE = """set -e
mkdir -p sys host-sys proc dev ".$1"; touch peer
mount --rbind /proc proc; mount --rbind /dev dev; mount --bind "$1" ".$1"
mount --bind "$2/sys" sys; mount --bind "$2/sys" host-sys; mount --bind "$2/proc/cpuinfo" proc/cpuinfo
mount --bind "$3" peer
shift 3; exec chroot . /peer "$@"
"""


def find(name: str) -> Path | None:
    """A peer's program, if it is there. "kube-scheduler" is the topology-aware one of scheduler-plugins."""
    if name not in NAMES:
        raise ValueError(f"{name} is not one of {', '.join(NAMES)}")
    directory = os.environ.get("PEERS")
    return Path(directory, name).resolve() if directory and Path(directory, name).is_file() else None


def program(name: str) -> Path:
    """A peer's program, or else the calling test is skipped."""
    return find(name) or pytest.skip(f"needs $PEERS/{name}")


def start_publisher(name: str, node: Node, *flags: str) -> Process:
    """Start one of PUBLISHERS beside the node's kubelet. Like an Agent, the process has a `user` of its own."""
    lab = node.cluster
    user = lab.new_user()
    kubeconfig = lab.write_kubeconfig(user)
    own_flags = {
        "nfd-topology-updater": [
            f"-podresources-socket={node.socket}",
            f"-kubelet-config-uri=file://{node.config_file}",
            f"-kubelet-state-dir={node.state}",
            f"-port={free_port()}",
        ],
        "resource-topology-exporter": [
            f"-podresources-socket=unix://{node.socket}",
            f"-topology-manager-policy={node.config['topologyManagerPolicy']}",
            f"-topology-manager-scope={node.config.get('topologyManagerScope', 'container')}",
            f"-hostname={node.name}",
            "-podreadiness=false",
        ],
    }
    command = ["unshare", "-m", "sh", "-c", _SEE_THE_NODE, "sh", lab.dir, node.dir, program(name)]
    names = {"NODE_NAME": node.name, "KUBERNETES_NAMESPACE": "default", "KUBECONFIG": str(kubeconfig)}
    publisher = lab.spawn(name, [*command, f"-kubeconfig={kubeconfig}", *own_flags[name], *flags], **names)
    publisher.user = user
    return publisher
