"""A seeded random cluster, and random pods for it that use every rule of the scheduler and of admission."""

from tests.model.placement import objects
from tests.model.placement.objects import DRIVER, HOST, REQUIRED, ZONE

NODES = [f"n{index}" for index in range(8)]
NAMESPACES = {"plain": "a", "other": "b", "limited": "a", "metered": "b"}  # each with its label `team`
APPS = ("web", "db", "cache")
LOCAL_DRIVER = "lvm.example.com"
_ZONES = ("z1", "z2", "z3")
_KEYS = (HOST, HOST, ZONE, "rack")
_MODES = ("ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod")
_CLAIMS = 6  # of each kind, in each namespace


def cluster_objects(random):
    """In an order in which they can be created."""
    yield from (objects.namespace(name, team=team) for name, team in NAMESPACES.items())
    for name in NODES:
        yield _node(random, name)
        yield objects.csi_node(name, random.choice([None, 1, 1, 2]))
        if random.random() < 0.7:
            yield objects.capacity("measured", name, random.choice(["1Gi", "4Gi", "20Gi"]))
    yield from _admission(random)
    yield from _storage(random)


def _node(random, name):
    labels = {HOST: name, "pool": random.choice("ab"), "kubernetes.io/os": "linux"}
    labels |= {ZONE: random.choice(_ZONES)} if random.random() < 0.9 else {}
    labels |= {"rack": random.choice("12")} if random.random() < 0.75 else {}
    taints = [{"key": "dedicated", "effect": "NoSchedule"}] * (random.random() < 0.2)
    room = {"cpu": random.choice(["4", "8", "16"]), "memory": "32Gi", "pods": "110"}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    status["addresses"] = [{"type": "InternalIP", "address": "127.0.0.1"}]
    spec = {"taints": taints, "unschedulable": random.random() < 0.1}
    return objects.manifest("v1", "Node", name, labels=labels, spec=spec, status=status)


def _admission(random):
    defaults = {
        "default": {"cpu": "500m", "memory": "256Mi"},
        "defaultRequest": {"cpu": random.choice(["100m", "500m"])},
    }
    yield objects.limit_range(
        {"type": "Container", **defaults, "max": {"cpu": "2"}, "min": {"memory": "64Mi"}},
        {"type": "Pod", "max": {"cpu": "3"}, "maxLimitRequestRatio": {"cpu": "4"}},
        {"type": "PersistentVolumeClaim", "max": {"storage": "100Gi"}},
        namespace="limited",
    )
    by_priority = {"scopeName": "PriorityClass", "operator": random.choice(["In", "NotIn"]), "values": ["high"]}
    cross_namespace = {"scopeName": "CrossNamespacePodAffinity", "operator": "Exists"}
    quotas = {
        "cpu": ({"requests.cpu": str(random.randint(2, 5))}, {"scopes": ["NotBestEffort"]}),
        "best-effort": ({"pods": "1"}, {"scopes": ["BestEffort"]}),
        "terminating": ({"limits.memory": "300Mi"}, {"scopes": ["Terminating"]}),
        "priority": ({"pods": str(random.randint(1, 6))}, {"scopeSelector": {"matchExpressions": [by_priority]}}),
        "cross": ({"pods": "0"}, {"scopeSelector": {"matchExpressions": [cross_namespace]}}),
    }
    yield from (objects.resource_quota(hard, name, "metered", **scopes) for name, (hard, scopes) in quotas.items())
    yield objects.resource_quota({"limits.cpu": "8"}, namespace="limited")
    yield objects.runtime_class("heavy", {"cpu": "2", "memory": "100Mi"})
    yield objects.runtime_class(
        "pooled", nodeSelector={"pool": "a"}, tolerations=[{"key": "dedicated", "operator": "Exists"}]
    )
    yield objects.priority_class("high", 1000)
    yield objects.priority_class("usual", 10, globalDefault=random.random() < 0.5)


def _storage(random):
    yield objects.csi_driver(attachRequired=False)
    yield objects.csi_driver(LOCAL_DRIVER, storageCapacity=True, attachRequired=False)
    yield objects.storage_class("local", objects.NO_PROVISIONER)
    yield objects.storage_class("zonal", zones=random.sample(_ZONES, 2), default=True)
    yield objects.storage_class("measured", LOCAL_DRIVER)
    yield objects.storage_class("immediate", mode="Immediate")
    for index in range(10):
        size, labels = random.choice(["1Gi", "5Gi"]), {"speed": random.choice(["fast", "slow"])}
        yield objects.volume(f"free-{index}", "local", size, on={HOST: [random.choice(NODES)]}, labels=labels)
    for index in range(2):  # whose pods have gone
        yield objects.volume(f"left-{index}", "none", driver=DRIVER)
        yield objects.attachment(f"left-{index}", random.choice(NODES))
    for namespace in ("plain", "other"):
        for index in range(_CLAIMS):
            reach = random.choice(
                [{}, {}, {"on": {HOST: random.sample(NODES, 2)}}, {"on": {ZONE: [random.choice(_ZONES)]}}]
            )
            zones = {ZONE: "__".join(random.sample(_ZONES, 2))} if random.random() < 0.4 else None
            driver = random.choice([DRIVER, DRIVER, None])
            yield from objects.bound_pair(
                f"bound-{index}", random.choice(_MODES), namespace, driver=driver, labels=zones, **reach
            )
            yield objects.claim(f"unbound-{index}", namespace=namespace, **_claim_fields(random, "immediate"))


def _claim_fields(random, *more_classes):
    storage_class = random.choice(["local", "local", "zonal", "measured", None, *more_classes])
    fields = {"storage_class": storage_class, "size": random.choice(["1Gi", "3Gi", "10Gi"])}
    picky = storage_class == "local" and random.random() < 0.3
    return fields | ({"selector": objects.selector(speed="fast")} if picky else {})


def random_pod(random, name):
    def sometimes(chance):
        return random.random() < chance

    namespace = random.choice(["plain", "plain", "plain", "other", "limited", "metered"])
    containers = [_container(random, f"c{index}") for index in range(random.choice([1, 1, 2]))]
    inits = [_container(random, "init") | random.choice([{}, {"restartPolicy": "Always"}])] * sometimes(0.2)
    for port, each in enumerate(containers + inits, 80):
        if sometimes(0.15):
            address = random.choice([{}, {"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}])
            each["ports"] = [
                {"containerPort": port, "hostPort": port, "protocol": random.choice(["TCP", "UDP"]), **address}
            ]
    near = [_term(random) for _ in range(random.choice([1, 1, 2]) * sometimes(0.2))]
    apart = [_term(random) for _ in range(random.choice([1, 1, 2]) * sometimes(0.25))]
    spread_keys = random.sample([HOST, ZONE, "rack"], random.choice([1, 1, 2]) * sometimes(0.3))
    labels = {"app": random.choice(APPS), "version": random.choice("12")}
    spec = {
        "containers": containers,
        "initContainers": inits,
        "affinity": objects.affinity(near, apart),
        "topologySpreadConstraints": [_spread(random, key, labels["app"]) for key in spread_keys],
        "volumes": list(_volumes(random)) if namespace in ("plain", "other") and sometimes(0.5) else [],
    }
    if sometimes(0.1):
        in_pool = {"matchExpressions": [{"key": "pool", "operator": "In", "values": [random.choice("ab")]}]}
        spec["affinity"]["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": [in_pool]}}
    options = [
        (0.15, "nodeSelector", {"pool": random.choice("ab")}),
        (0.3, "tolerations", [{"key": "dedicated", "operator": "Exists"}]),
        (0.15, "runtimeClassName", random.choice(["heavy", "heavy", "pooled", "pooled", "absent"])),
        (0.2, "priorityClassName", random.choice(["high", "high", "usual", "usual", "absent"])),
        (0.15, "activeDeadlineSeconds", 3600),
        (0.05, "hostNetwork", True),
    ]
    spec |= {field: value for chance, field, value in options if sometimes(chance)}
    return objects.manifest("v1", "Pod", name, namespace, labels, spec=spec)


def _container(random, name):
    cpu, memory = random.choice(["100m", "100m", "250m", "1", "3"]), random.choice(["32Mi", "128Mi", "128Mi", "256Mi"])
    amounts = {"cpu": cpu, "memory": memory}
    resources = random.choice(
        [{}, {"requests": amounts}, {"limits": amounts}, {"requests": {"cpu": "100m"}, "limits": amounts}]
    )
    return {"name": name, "image": "hollow:1", "resources": resources}


def _selector(random, app):
    expression = {"key": "app", "operator": random.choice(["In", "NotIn"]), "values": random.sample(APPS, 2)}
    return random.choices([objects.selector(app=app), {"matchExpressions": [expression]}, {}, None], [12, 3, 1, 1])[0]


def _term(random):
    term = {"topologyKey": random.choice(_KEYS), "labelSelector": _selector(random, random.choice(APPS))}
    scopes = [{"namespaces": random.sample(list(NAMESPACES), 2)}, {"namespaceSelector": {}}]
    scopes += [{"namespaceSelector": objects.selector(team=random.choice("ab"))}, {}, {}, {}]
    if term["labelSelector"] is not None and random.random() < 0.25:
        term[random.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["version"]
    return term | random.choice(scopes)


def _spread(random, key, app):
    constraint = objects.spread(key, random.choice([1, 1, 2])) | {"labelSelector": _selector(random, app)}
    options = {
        "minDomains": random.choice([2, 4, 9]),
        "nodeAffinityPolicy": "Ignore",
        "nodeTaintsPolicy": "Honor",
        **({"matchLabelKeys": ["version"]} if constraint["labelSelector"] is not None else {}),
    }
    constraint |= {field: value for field, value in options.items() if random.random() < 0.25}
    soft = "minDomains" not in constraint and random.random() < 0.1
    return constraint | ({"whenUnsatisfiable": "ScheduleAnyway"} if soft else {})


def _volumes(random):
    kinds = random.choices(["bound", "unbound", "absent"], [24, 8, 1], k=random.choice([0, 1, 1, 2, 2]))
    yield from objects.uses(*dict.fromkeys(f"{kind}-{random.randrange(_CLAIMS)}" for kind in kinds))
    if random.random() < 0.3:
        yield objects.ephemeral(**_claim_fields(random))
    if random.random() < 0.15:
        disk = {"iqn": "iqn.2001-04.com.example:disk", "targetPortal": "example.com:3260", "lun": 0}
        yield {"name": "disk", "iscsi": disk | {"readOnly": random.random() < 0.5}}
