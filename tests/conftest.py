"""Runs pytest inside the lab's namespaces, and gives tests the lab. See tests/lab/__init__.py."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path

import pytest

from tests.lab import isolation, programs
from tests.lab.api import TOPOLOGIES
from tests.lab.cluster import ROOT, Cluster
from tests.lab.processes import Process
from tests.node.fake_kubelet import FakeKubelet

pytest_plugins = ["tests.aggregator.fixtures", "tests.cli.fixtures"]

_SPAWNED = pytest.StashKey[list[Process]]()


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        if isolation.inside():
            isolation.own_network()  # so that xdist's workers can use the same addresses and ports
    elif not isolation.inside() and config.option.markexpr != "online" and not isolation.obstacle():
        if capture := config.pluginmanager.getplugin("capturemanager"):
            capture.stop_global_capturing()  # hand the real standard streams on
        isolation.isolate()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if "lab_requirements" in getattr(item, "fixturenames", ()):
            item.add_marker("lab")
        if item.get_closest_marker("online") and isolation.inside():
            item.add_marker(pytest.mark.skip(reason="needs the package index: run `pytest -m online`"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when != "teardown":
        clusters = {value for value in getattr(item, "funcargs", {}).values() if isinstance(value, Cluster)}
        for child in [*(child for each in clusters for child in each.children), *item.stash.get(_SPAWNED, [])]:
            state = "running" if child.poll() is None else f"exited with {child.returncode}"
            lines = 5 if child.name in ("etcd", "apiserver") else 30
            report.sections.append((f"Log of {child.name} ({state})", child.tail(lines)))
    return report


@pytest.fixture(scope="session")
def lab_requirements() -> None:
    """Skip where the lab cannot run. In CI that would hide the loss of these tests, so there it fails."""
    reason = isolation.obstacle()
    if not reason and not isolation.inside():
        reason = "the lab cannot run outside its namespaces, as under `-m online`"
    if not reason and not programs.present():
        reason = programs.MISSING
    if reason:
        (pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_lab(lab_requirements: None) -> Iterator[Cluster]:
    with Cluster() as cluster:
        cluster.install_crd()
        yield cluster


@pytest.fixture
def lab(shared_lab: Cluster) -> Iterator[Cluster]:
    if shared_lab.find(TOPOLOGIES) is None:  # an earlier test deleted the CRD
        shared_lab.install_crd()
    with shared_lab.scope():
        yield shared_lab


@pytest.fixture
def fresh_lab(lab_requirements: None) -> Iterator[Cluster]:
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def spawn(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Process]]:
    children = request.node.stash[_SPAWNED] = []

    def start(name: str, command: Sequence[object], **env: str) -> Process:
        children.append(Process(name, command, tmp_path_factory.getbasetemp(), env))
        cleanup.callback(children[-1].close)
        return children[-1]

    with contextlib.ExitStack() as cleanup:
        yield start


@pytest.fixture(scope="session")
def shared_data() -> Path:
    directory = ROOT.parent / "shared/data"
    if not directory.is_dir():
        pytest.skip("needs other projects' files in ../shared/data")
    return directory


@pytest.fixture
def kubelet(monkeypatch):
    """A fake kubelet, in an environment that leads to no cluster."""
    with tempfile.TemporaryDirectory(dir="/tmp") as root:  # short, as a socket's path has 107 bytes
        monkeypatch.setenv("KUBECONFIG", f"{root}/absent")
        for name in ("KUBERNETES_SERVICE_HOST", "NODE_NAME", "NODE_ADDRESS"):
            monkeypatch.delenv(name, raising=False)
        fake = FakeKubelet(Path(root))
        yield fake
        fake.server.stop(0).wait()
