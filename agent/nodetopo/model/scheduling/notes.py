"""What a person should know about a workload, whatever the node."""

from nodetopo.model.admission import amount_of, listed
from nodetopo.model.base.errors import printable
from nodetopo.model.base.quantity import CPU, MEMORY, format_quantity
from nodetopo.model.manifests.workloads import Workload
from nodetopo.model.objects.pods import FAILED, GUARANTEED, PENDING, SUCCEEDED, Container, Demand

_ALWAYS_UNCHECKED = ("quotas", "LimitRange defaults", "admission webhooks", "other pods' anti-affinity", "preemption")
_DEFAULT_SCHEDULER = ("", "default-scheduler")
_MOST_CAUSES = 3
_LONGEST_NOTE = 1000
_MIB = 1 << 20


def notes(workload: Workload) -> tuple[str, ...]:
    found = _not_for_lack_of_room(workload) + _no_exclusive_cpus(workload.demand)
    if tiny := [each.name for each in workload.demand.containers if each.requests.get(MEMORY, _MIB) in range(1, _MIB)]:
        found.append(f"Container {tiny[0]} requests less than 1Mi of memory. The suffix m means thousandths of a byte.")
    if workload.bound_to and workload.phase not in (FAILED, SUCCEEDED):
        found.append(f"The pod is already on {workload.bound_to}, so this is the answer for one more like it.")
    if workload.origin.exists and workload.kind != "Pod":
        found.append("It exists already. Any pods that it has keep their room, so this is the answer for more.")
    if also_asks := workload.origin.also_asks:
        found.append(f"What the {workload.kind} asks for in {also_asks}, outside its pod templates, is not counted.")
    return tuple(printable(note[:_LONGEST_NOTE]) for note in found)


def unchecked(workload: Workload) -> tuple[str, ...]:
    """What else may keep the workload off a node, beginning with what it uses itself."""
    spec = workload.spec
    used = {
        "its pod affinity": spec.affinity.pod_affinity.required,
        "its pod anti-affinity": spec.affinity.pod_anti_affinity.required,
        "its topology spread constraints": spec.topology_spread_constraints,
        "whether its host ports are free": spec.uses_host_ports,
        "its volume claims": workload.claims_volumes,
        "whether its schedulerName is served": spec.scheduler_name not in _DEFAULT_SCHEDULER and not workload.phase,
        "its RuntimeClass's overhead and selectors": spec.runtime_class_name and not workload.phase,
    }
    return (*(what for what, is_used in used.items() if is_used), *_ALWAYS_UNCHECKED)


def _not_for_lack_of_room(workload: Workload) -> list[str]:
    spec = workload.spec
    if gates := listed([gate.name for gate in spec.scheduling_gates]):
        return [f"Whatever the room, no scheduler looks at it until its gates are removed: {gates}."]
    # Every scheduler sets a pod's condition PodScheduled as soon as it has tried it.
    if workload.phase == PENDING and not workload.bound_to and not workload.seen_by_scheduler:
        return [
            "It does not wait for room: no scheduler has tried it. Check that one is running for its schedulerName, "
            f"{spec.scheduler_name or _DEFAULT_SCHEDULER[1]}."
        ]
    return []


def _no_exclusive_cpus(demand: Demand) -> list[str]:
    if demand.pod_level:
        return ["It gets no exclusive CPUs or pinned memory, because it sets resources for the pod as a whole."]
    if demand.qos != GUARANTEED:
        causes = [cause for container in demand.containers for cause in _not_guaranteed(container)]
        shown = causes[:_MOST_CAUSES] + [f"{len(causes) - _MOST_CAUSES} more"] * (len(causes) > _MOST_CAUSES)
        return [
            f"It gets no exclusive CPUs or pinned memory, because it is {demand.qos} and not Guaranteed: "
            f"{'; '.join(shown)}. Give every container CPU and memory limits equal to its requests."
        ]
    return [
        f"Container {each.name} gets no exclusive CPUs, because its request of {amount_of(CPU, each.requests[CPU])} "
        f"is fractional. Ask for a whole number, such as {each.requests[CPU] // 1000 + 1}."
        for each in demand.containers
        if not demand.exclusive_cpus(each)
    ]


def _not_guaranteed(container: Container) -> list[str]:
    unlimited = [name for name in (CPU, MEMORY) if not container.limits.get(name)]
    causes = [f"container {container.name} has no {listed(unlimited, 'or')} limit"] if unlimited else []
    for name in (CPU, MEMORY):
        request, limit = container.requests.get(name, 0), container.limits.get(name)
        if limit and request != limit:
            amounts = f"{format_quantity(name, request)} {name} but is limited to {format_quantity(name, limit)}"
            causes.append(f"container {container.name} requests {amounts}")
    return causes
