"""Whether a kubelet that has just started has listed its pods.

It serves podresources about a second earlier. A pod that is bound in between is admitted in its first batch, before the
holdings of the pods that have ended are removed.
"""

from nodetopo.model.kubelet.reconcile import Readings

# Seconds after which it is assumed, if nothing shows it.
_WITHOUT_PODS, _WITH_PODS = 4, 60


def has_listed_pods(readings: Readings, age: float) -> bool:
    """Also true where it makes no difference. `age` is that of the kubelet's socket, in seconds."""
    files = readings.checkpoints
    if not any(each and each.entries for each in (files.cpu, files.memory, files.devices)):
        return True
    # Static pods come from a source of their own, which is read sooner.
    live = [(pod.namespace, pod.name) for pod in readings.pods if not pod.finished and pod.kubelet_uid == pod.uid]
    return any(name in readings.podresources.listing for name in live) or age > (_WITH_PODS if live else _WITHOUT_PODS)
