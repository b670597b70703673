"""What a command sends in place of a manifest: only the fields that decide where its pods can run.

Each workload becomes a Pod, DaemonSet or Deployment, which every release of the aggregator judges.
"""

import json
from typing import Any

import msgspec

from nodetopo.model.manifests.workloads import ORIGIN, Manifest, Workload


def stand_ins(manifest: Manifest) -> bytes:
    """Beside DRA's objects no other is in it, and no image, command, variable, annotation or volume source."""
    # Labels matter only to anti-affinity.
    labelled = any(each.spec.affinity.pod_anti_affinity.required for each in manifest.workloads)
    items = [_stand_in(workload, labelled=labelled) for workload in manifest.workloads]
    return json.dumps(
        {"kind": "List", "items": items + manifest.dra.as_objects()}, ensure_ascii=True, default=str
    ).encode()


def _stand_in(workload: Workload, *, labelled: bool) -> dict[str, Any]:
    spec = msgspec.structs.replace(
        workload.spec,
        node_name=workload.bound_to or workload.spec.node_name,
        volumes=({"persistentVolumeClaim": {}},) * workload.claims_volumes,
    )
    labels = {"labels": workload.labels} if labelled else {}
    annotations = {ORIGIN: msgspec.to_builtins(workload.origin)}
    metadata = {"namespace": workload.namespace, "name": workload.name, "annotations": annotations}
    if workload.kind == "Pod":
        status = {"phase": workload.phase, "conditions": [{"type": "PodScheduled"}] * workload.seen_by_scheduler}
        return {"kind": "Pod", "metadata": metadata | labels, "spec": msgspec.to_builtins(spec), "status": status}
    return {
        "kind": "DaemonSet" if workload.kind == "DaemonSet" else "Deployment",
        "metadata": metadata,
        "spec": {"replicas": workload.replicas, "template": {"metadata": labels, "spec": msgspec.to_builtins(spec)}},
    }
