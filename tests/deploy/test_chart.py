"""What the chart renders, and that the plain manifests are the same."""

import functools
import json
import re

import pytest
import yaml

from deploy import generate
from nodetopo import __version__
from nodetopo.cli.main import build_parser
from tests.deploy import installs
from tests.deploy.installs import CHART, render
from tests.lab.cluster import ROOT

pytestmark = pytest.mark.usefixtures("lab_requirements")

ON = {"enabled": True}


def pod_specs(objects):
    """By component."""
    templates = [each["spec"]["template"] for each in objects.values() if each["kind"] in ("DaemonSet", "Deployment")]
    return {each["metadata"]["labels"]["app.kubernetes.io/component"]: each["spec"] for each in templates}


def test_the_generated_files_are_current():
    stale = [path for path, text in generate.generated().items() if (ROOT / path).read_text() != text]
    assert not stale, "change the chart, and run `make manifests`"


@pytest.mark.parametrize(
    "components", [(), ("scheduler",), ("secure",), ("scheduler", "route", "secure")], ids="+".join
)
def test_kustomize_builds_what_the_chart_renders(components, tmp_path):
    def comparable(objects):
        for each in objects.values():
            for field in (each["metadata"].get("labels", {}), each["metadata"].get("annotations", {})):
                for name in [name for name in field if re.search("instance|version|managed-by|helm", name)]:
                    del field[name]
        for spec in pod_specs(objects).values():  # a patch adds its entries at the front
            for entries in (spec.get("volumes", []), *(each.get("volumeMounts", []) for each in spec["containers"])):
                entries.sort(key=lambda entry: entry["name"])
        return objects

    built = installs.kustomize(installs.copy_manifests(tmp_path, *components))
    del built["Namespace/nodetopo"]
    switches = {"scheduler": {"enabled": "scheduler" in components}, "tls": {"enabled": "secure" in components}}
    served = ["--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"] * ("route" in components)
    assert comparable(built) == comparable(render("--kube-version=1.34.3", *served, **switches))


def test_applying_the_manifests_over_those_of_version_0_1_renames_nothing_and_keeps_the_selectors(tmp_path):
    built = installs.kustomize(installs.copy_manifests(tmp_path, "secure"))
    kinds = {
        "agent": "ServiceAccount ClusterRole ClusterRoleBinding NetworkPolicy DaemonSet",
        "aggregator": "ServiceAccount ClusterRole ClusterRoleBinding NetworkPolicy Service Deployment",
        "agent-own-node": "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
        "viewer": "ServiceAccount ClusterRole ClusterRoleBinding",
    }
    assert {f"{kind}/nodetopo-{name}" for name, listed in kinds.items() for kind in listed.split()} <= built.keys()
    for kind, component in (("DaemonSet", "agent"), ("Deployment", "aggregator")):
        labels = {"app.kubernetes.io/name": "nodetopo", "app.kubernetes.io/component": component}
        assert built[f"{kind}/nodetopo-{component}"]["spec"]["selector"] == {"matchLabels": labels}


def test_the_image_in_daemonset_yaml_is_the_extenders_too(tmp_path):
    installs.copy_manifests(tmp_path, "scheduler")
    installs.edit(tmp_path / "daemonset.yaml", f"image: nodetopo:{__version__}", "image: mine:7")
    containers = pod_specs(installs.kustomize(tmp_path))["scheduler"]["containers"]
    assert [each["image"] for each in containers] == ["registry.k8s.io/kube-scheduler:v1.34.3", "mine:7"]


@pytest.mark.parametrize(
    ("cluster", "tag"),
    [
        *((f"v1.33.5{suffix}", "v1.33.5") for suffix in ("-eks-113cf36", "-gke.1201000", "+k3s1", "+rke2r1")),
        *((version, "v1.34.0") for version in ("1.34", "v1.34", "1.34-gke.1.2.3", "v1.34.0-rc.1")),
    ],
)
def test_the_kube_scheduler_follows_the_clusters_version(cluster, tag):
    scheduler, _ = pod_specs(render(f"--kube-version={cluster}", scheduler=ON))["scheduler"]["containers"]
    assert scheduler["image"] == f"registry.k8s.io/kube-scheduler:{tag}"


def test_the_image_and_placement_reach_every_pod():
    placement = {
        "tolerations": [{"key": "infra"}],
        "affinity": {"nodeAffinity": {}},
        "priorityClassName": "high",
        "nodeSelector": {"kubernetes.io/os": "linux", "pool": "infra"},
    }
    each = placement | {"podLabels": {"team": "a"}, "podAnnotations": {"note": "b"}}
    image = {"repository": "registry.example:5000/nodetopo", "tag": 20261225, "pullPolicy": "Always"}
    objects = render(image=image, imagePullSecrets=[{"name": "pull"}], agent=each, aggregator=each, scheduler=ON | each)
    for name in ("DaemonSet/nodetopo-agent", "Deployment/nodetopo-aggregator", "Deployment/nodetopo-scheduler"):
        metadata, spec = (objects[name]["spec"]["template"][part] for part in ("metadata", "spec"))
        assert (metadata["labels"]["team"], metadata["annotations"]["note"]) == ("a", "b")
        assert {field: spec[field] for field in placement} == placement
        assert spec["imagePullSecrets"] == [{"name": "pull"}]
        ours = spec["containers"][-1]
        assert (ours["image"], ours["imagePullPolicy"]) == ("registry.example:5000/nodetopo:20261225", "Always")


def test_the_network_policies_let_through_what_the_programs_need_on_any_ports():
    ports = {"agent": {"port": 9001}, "aggregator": {"port": 10250}, "scheduler": ON | {"extender": {"port": 9003}}}
    objects = render(**ports, monitoring={"prometheus": {"namespace": "watching"}})
    specs = pod_specs(objects)

    @functools.cache
    def port_of(component):
        container = specs[component]["containers"][-1]
        flags = build_parser(container["args"][0]).parse_args(container["args"][1:])
        (port,) = container["ports"]
        assert port == {"name": "http", "containerPort": getattr(flags, "probe_port", flags.port)}
        return port["containerPort"]

    def allows(component, direction, peer, port):
        policy = objects[f"NetworkPolicy/nodetopo-{component}"]["spec"]
        assert policy["podSelector"]["matchLabels"]["app.kubernetes.io/component"] == component
        return any(
            {"port": port} in rule["ports"] and (not peers or f'"{peer}"' in json.dumps(peers))
            for rule in policy[direction]
            for peers in [rule.get("from") or rule.get("to")]
        )

    assert [port_of(name) for name in ("agent", "aggregator", "scheduler")] == [9001, 10250, 9003]
    for reader in ("aggregator", "scheduler"):
        assert allows(reader, "egress", "agent", 9001) and allows("agent", "ingress", reader, 9001)
    for component in specs:
        assert allows(component, "ingress", "watching", port_of(component))
        assert allows(component, "egress", "apiserver", 6443)
        assert allows(component, "ingress", "stranger", port_of(component)) == (component == "aggregator")
    assert not allows("scheduler", "ingress", "watching", 8080)


@pytest.mark.parametrize(
    ("root", "mounted"),
    [("/var/lib/k0s/kubelet", ["/var/lib/kubelet/device-plugins"]), ("/var/lib/kubelet/", [])],
)
def test_the_device_plugins_are_mounted_apart_only_from_another_root(root, mounted):
    spec = pod_specs(render(kubelet={"rootDir": root}))["agent"]
    assert [each["hostPath"]["path"] for each in spec["volumes"] if "hostPath" in each] == [
        root,
        f"{root.rstrip('/')}/pki",
        "/sys",
        *mounted,
    ]
    (container,) = spec["containers"]
    mounts = [each["mountPath"] for each in container["volumeMounts"] if each["name"] == "device-plugins"]
    flag = build_parser("agent").parse_args(container["args"][1:]).device_plugins_dir
    assert mounts == ([str(flag)] if mounted else [])


def test_on_openshift_only_the_agent_has_a_fixed_user_and_its_constraints_allow_its_pod():
    objects = render(release="numa", namespace="ours", openshift=ON, scheduler=ON, tls=ON)
    specs, allowed = pod_specs(objects), objects["SecurityContextConstraints/numa-nodetopo-agent"]
    assert [name for name, spec in specs.items() if "runAsUser" in spec["securityContext"]] == ["agent"]
    assert allowed["users"] == [f"system:serviceaccount:ours:{specs['agent']['serviceAccountName']}"]
    assert {kind for volume in specs["agent"]["volumes"] for kind in volume} - {"name"} <= set(allowed["volumes"])
    assert not allowed["allowPrivilegedContainer"]
    assert (
        "--kubelet-ca-configmap=openshift-config-managed/kubelet-serving-ca" in specs["agent"]["containers"][0]["args"]
    )
    assert objects["Role/numa-nodetopo-agent"]["metadata"]["namespace"] == "openshift-config-managed"


@pytest.mark.parametrize("issuer", [{}, {"kind": "ClusterIssuer", "name": "ours"}])
def test_cert_manager_makes_the_mounted_secrets_for_the_names_that_prometheus_verifies(issuer):
    tls = ON | {"agentSecret": "given", "certManager": ON | {"issuerRef": issuer}}
    objects = render(release="numa", namespace="ours", tls=tls, monitoring=ON | {"labels": {"release": "stack"}})
    monitors = {"agent": ("PodMonitor", "podMetricsEndpoints"), "aggregator": ("ServiceMonitor", "endpoints")}
    for component, spec in pod_specs(objects).items():
        certificate = objects[f"Certificate/numa-nodetopo-{component}"]["spec"]
        assert {"name": "tls", "secret": {"secretName": certificate["secretName"]}} in spec["volumes"]
        assert certificate["issuerRef"] == issuer or "{kind}/{name}".format(**certificate["issuerRef"]) in objects
        kind, field = monitors[component]
        monitor = objects[f"{kind}/numa-nodetopo-{component}"]
        assert monitor["spec"][field][0]["tlsConfig"]["serverName"] in certificate["dnsNames"]
        assert monitor["metadata"]["labels"]["release"] == "stack"
    assert objects["Certificate/numa-nodetopo-agent"]["spec"]["secretName"] == "given"
    assert json.loads(objects["ConfigMap/numa-nodetopo-dashboard"]["data"]["nodetopo.json"])["panels"]


def test_the_agent_can_stand_alone():
    off = {"enabled": False}
    objects = render(crd={"install": False}, aggregator=off, admissionPolicy=off, networkPolicies=off)
    plain = installs.by_name(
        "---\n".join((ROOT / name).read_text() for name in ("daemonset.yaml", "deploy/viewer.yaml"))
    )
    assert objects.keys() == plain.keys() - {"Namespace/nodetopo"}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"scheduler": {"enable": True}}, "enable"),
        ({"scheduler": {"name": "default-scheduler"}}, "/scheduler/name"),
        ({"image": {"repository": "registry.example/nodetopo:1"}}, "/image/repository"),
        ({"image": {"tag": 1.1}}, "/image/tag"),
        ({"aggregator": {"port": 443}}, "/aggregator/port"),
        ({"kubelet": {"rootDir": "var/lib/k0s"}}, "/kubelet/rootDir"),
        ({"agent": {"podLabels": {"app.kubernetes.io/name": "x"}}}, "app.kubernetes.io/name"),
        ({"auth": "off"}, "/auth"),
        ({"kubelet": {"secretFiles": ["../shadow"]}}, "/kubelet/secretFiles"),
        ({"tls": {"certManager": ON}}, "needs tls.enabled"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, named):
    with pytest.raises(RuntimeError, match=named):
        render(**values)


def test_the_schema_has_no_value_that_the_defaults_lack():
    def compare(schema, defaults):
        assert schema["properties"].keys() - {"global", "enabled"} == defaults.keys() - {"enabled"}
        for name, inner in schema["properties"].items():
            if "properties" in inner and defaults[name]:
                compare(inner, defaults[name])

    compare(json.loads((CHART / "values.schema.json").read_text()), yaml.safe_load((CHART / "values.yaml").read_text()))
