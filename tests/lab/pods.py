"""Pod manifests for the hollow runtime."""


def container(name: str, limits: dict[str, object], **more: object) -> dict:
    return {"name": name, "image": "hollow:1", "resources": {"limits": {k: str(v) for k, v in limits.items()}}, **more}


def pod(name: str, *limits: dict[str, object], namespace: str | None = None, **spec: object) -> dict:
    """A pod with one container for each mapping of limits."""
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "spec": {
            "containers": [container(f"c{i}", each) for i, each in enumerate(limits)],
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            **spec,
        },
    }
