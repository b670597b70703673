"""What the commands send to POST /api/v1/fit and /api/v1/plan/room in place of a manifest."""

import msgspec

from nodetopo.model.base.errors import InputError, shortened
from nodetopo.model.base.value import Value
from nodetopo.model.base.yaml_documents import Path, path_text
from nodetopo.model.catalog.catalog import Catalog
from nodetopo.model.manifests.companions import Companions
from nodetopo.model.manifests.workloads import MAX_WORKLOADS, Manifest, Workload

_KIND = "PlacementQuestion"
_MOST_REPLICAS = 2**31 - 1


class _Kind(Value, frozen=True):
    kind: str = ""


class PlacementQuestion(_Kind, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """It has no image, command, variable or annotation of a pod, and no object that does not bear on where pods run."""

    workloads: list[Workload]
    companions: Companions


def encode_question(manifest: Manifest) -> bytes:
    return msgspec.json.encode(PlacementQuestion(_KIND, workloads=manifest.workloads, companions=manifest.companions))


def decode_question(body: bytes) -> Manifest | None:
    """None if the body is no such question, and so may be a manifest. Raises InputError."""
    try:
        if msgspec.json.decode(body, type=_Kind).kind != _KIND:
            return None
    except (ValueError, RecursionError):
        return None
    try:
        question = msgspec.json.decode(body, type=PlacementQuestion)
        question.companions.over(Catalog())
    except (ValueError, RecursionError) as error:
        raise _mistake((), f"{error}; is the command of another release than the aggregator?") from None
    if not 0 < len(question.workloads) <= MAX_WORKLOADS:
        raise _mistake(("workloads",), f"there must be from 1 to {MAX_WORKLOADS}")
    for workload in question.workloads:
        workload.check(_mistake)
        if not 0 <= workload.replicas <= _MOST_REPLICAS:
            raise _mistake(("replicas",), f"must be from 0 to {_MOST_REPLICAS}")
    return Manifest(question.workloads, companions=question.companions)


def _mistake(path: Path, cause: str) -> InputError:
    return InputError(": ".join(filter(None, ("the question cannot be read", path_text(path), shortened(cause)))))
