"""Removes the objects that a test left in a shared API server, whoever created them."""

from collections import defaultdict
from collections.abc import Iterator

from tests.lab.api import Api, group_path
from tests.lab.waiting import until

_DISCOVERY = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
_METADATA = {"Accept": "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadataList"}
_NAMESPACES = "/api/v1/namespaces"
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_SERVERS_OWN = {"apiservices", "ipaddresses", "servicecidrs"}

Inventory = dict[str, dict[str, dict]]  # collection -> name -> metadata


def inventory(api: Api) -> Inventory:
    found: Inventory = defaultdict(dict)
    for base, resource in _resources(api):
        listed = api.unless_absent("GET", f"{base}/{resource}", headers=_METADATA) or {}
        for item in listed.get("items") or ():
            metadata = item["metadata"]
            scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
            found[f"{base}{scope}/{resource}"][metadata["name"]] = metadata
    return dict(found)


def sweep(api: Api, keep: Inventory) -> None:
    """Delete every object that `keep` does not name."""
    new = {
        collection: {name: each for name, each in objects.items() if name not in keep.get(collection, ())}
        for collection, objects in inventory(api).items()
    }
    crds, namespaces = new.pop(_CRDS, {}), new.pop(_NAMESPACES, {})
    # Admission rules go first, as they may forbid the rest.
    for collection in sorted(new, key=lambda path: "admissionregistration" not in path):
        for name, metadata in new[collection].items():
            if metadata.get("finalizers"):
                api.patch(f"{collection}/{name}", {"metadata": {"finalizers": None}})
            if collection in keep:
                api.delete(f"{collection}/{name}", force=True)
        if collection not in keep:
            api.delete(collection, force=True)
    for name in crds:
        api.delete(f"{_CRDS}/{name}")
    until(lambda: not any(api.find(f"{_CRDS}/{name}") for name in crds), "the CRDs to go")
    for name in namespaces:
        api.delete(f"{_NAMESPACES}/{name}")
        # No namespace controller runs to do this.
        api.unless_absent("PUT", f"{_NAMESPACES}/{name}/finalize", {"metadata": {"name": name}, "spec": {}})


def _resources(api: Api) -> Iterator[tuple[str, str]]:
    for root in ("/api", "/apis"):
        for group in api.request("GET", root, headers=_DISCOVERY)["items"]:
            preferred = group["versions"][0]
            base = group_path(f"{group['metadata'].get('name', '')}/{preferred['version']}".lstrip("/"))
            for each in preferred.get("resources", ()):
                if {"list", "delete"} <= set(each["verbs"]) and each["resource"] not in _SERVERS_OWN:
                    yield base, each["resource"]
