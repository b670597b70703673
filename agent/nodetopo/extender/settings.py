"""What the extender may do for a pod that fits nowhere. Times are in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class StrategySettings:
    scheduler_name: str = ""  # of the pods that it acts for. Without it, the scheduler's calls tell
    zone_preemption: bool = True
    consolidate_after: float | None = None
    autoscaler: str = ""
    owner_pod: tuple[str, str] | None = None  # the name and UID of the extender's own pod, which owns the placeholders
    eviction_dry_run: bool = False
    # The most evictions in any minute:
    evictions_per_node: int = 20
    evictions_per_namespace: int = 50
    evictions_per_minute: int = 100
