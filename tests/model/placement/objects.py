"""Manifests of the objects that the scheduler's and the API server's checks look at."""

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DRIVER = "csi.example.com"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
BOUND = {"pv.kubernetes.io/bind-completed": "yes"}


def manifest(api_version, kind, name, namespace=None, labels=None, annotations=None, **fields):
    given = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in given.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def namespace(name, **labels):
    return manifest("v1", "Namespace", name, labels=labels)


def selector(**labels):
    return {"matchLabels": labels}


def term(key=HOST, *, more=None, **labels):
    return {"topologyKey": key, "labelSelector": selector(**labels), **(more or {})}


def affinity(near=(), apart=()):
    kinds = {"podAffinity": near, "podAntiAffinity": apart}
    return {kind: {REQUIRED: list(terms)} for kind, terms in kinds.items() if terms}


def spread(key=ZONE, skew=1, *, more=None, **labels):
    return term(key, more=more, **labels) | {"maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule"}


def storage_class(name, provisioner=DRIVER, mode="WaitForFirstConsumer", *, default=False, zones=None):
    marks = {"storageclass.kubernetes.io/is-default-class": "true"} if default else None
    allowed = {"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": zones}]}]} if zones else {}
    fields = {"provisioner": provisioner, "volumeBindingMode": mode, **allowed}
    return manifest("storage.k8s.io/v1", "StorageClass", name, annotations=marks, **fields)


def claim_spec(storage_class=None, size="1Gi", mode="ReadWriteOnce", **more):
    named = {} if storage_class is None else {"storageClassName": storage_class}
    return {"accessModes": [mode], "resources": {"requests": {"storage": size}}, **named, **more}


def claim(name, *spec, namespace="default", annotations=None, **more):
    return manifest("v1", "PersistentVolumeClaim", name, namespace, None, annotations, spec=claim_spec(*spec, **more))


def volume(name, storage_class="", size="1Gi", mode="ReadWriteOnce", *, on=None, driver=None, labels=None, **more):
    """`on` maps a node label to the values that the volume's node affinity allows."""
    source = {"csi": {"driver": driver, "volumeHandle": name}} if driver else {"hostPath": {"path": "/data"}}
    spec = {"storageClassName": storage_class, "capacity": {"storage": size}, "accessModes": [mode], **source, **more}
    if on:
        expressions = [{"key": key, "operator": "In", "values": values} for key, values in on.items()]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": expressions}]}}
    return manifest("v1", "PersistentVolume", name, labels=labels, spec=spec)


def bound_pair(name, mode="ReadWriteOnce", namespace="default", **more):
    """A claim, and its volume. A `claimRef` without the claim's UID would make the controller call the claim lost."""
    volume_name = f"{namespace}-{name}"
    return (
        volume(volume_name, mode=mode, **more),
        claim(name, "", "1Gi", mode, namespace=namespace, annotations=BOUND, volumeName=volume_name),
    )


def uses(*claims):
    return [{"name": f"v{index}", "persistentVolumeClaim": {"claimName": name}} for index, name in enumerate(claims)]


def ephemeral(*spec, name="scratch", **more):
    return {"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(*spec, **more)}}}


def csi_node(name, limit=None, driver=DRIVER, keys=()):
    entry = {"name": driver, "nodeID": name, "topologyKeys": list(keys)}
    limited = {} if limit is None else {"allocatable": {"count": limit}}
    return manifest("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [entry | limited]})


def csi_driver(name=DRIVER, **spec):
    return manifest("storage.k8s.io/v1", "CSIDriver", name, spec=spec)


def capacity(storage_class, node, size, **more):
    fields = {"storageClassName": storage_class, "nodeTopology": selector(**{HOST: node}), "capacity": size, **more}
    return manifest("storage.k8s.io/v1", "CSIStorageCapacity", f"{storage_class}-{node}", "default", **fields)


def attachment(volume_name, node, driver=DRIVER):
    spec = {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": volume_name}}
    return manifest("storage.k8s.io/v1", "VolumeAttachment", f"{volume_name}-{node}", spec=spec)


def limit_range(*limits, name="limits", namespace="default"):
    return manifest("v1", "LimitRange", name, namespace, spec={"limits": list(limits)})


def resource_quota(hard, name="quota", namespace="default", **spec):
    return manifest("v1", "ResourceQuota", name, namespace, spec={"hard": hard, **spec})


def runtime_class(name, overhead=None, **scheduling):
    fields = {"overhead": {"podFixed": overhead}} if overhead else {}
    return manifest("node.k8s.io/v1", "RuntimeClass", name, handler="runc", scheduling=scheduling, **fields)


def priority_class(name, value, **more):
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **more)


def webhook_configuration(name, client_config, kind="Mutating", **more):
    rule = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    webhook = {"name": name, "clientConfig": client_config, "rules": [rule], "sideEffects": "None", **more}
    webhooks = [webhook | {"admissionReviewVersions": ["v1"]}]
    return manifest("admissionregistration.k8s.io/v1", f"{kind}WebhookConfiguration", name, webhooks=webhooks)
