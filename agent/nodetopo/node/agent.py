"""The agent's threads. Watches and file events notify the scanner, whose snapshots the publisher writes."""

import logging
import math
import random
import threading
import time
from functools import partial

from msgspec.structs import replace
from prometheus_client import CollectorRegistry

from nodetopo.kube.api import Api, ApiError
from nodetopo.kube.backoff import Backoff
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.topology.report import Report, build_report
from nodetopo.model.topology.snapshot import Snapshot
from nodetopo.node.api_view import ApiView
from nodetopo.node.dra_zones import DraZones
from nodetopo.node.http.metrics import ReportCollector
from nodetopo.node.pacing import Budget, Notifier
from nodetopo.node.publisher import Publisher
from nodetopo.node.scanner import Scan, Scanner
from nodetopo.node.settings import AgentSettings, NodeSources
from nodetopo.node.sources.file_events import FileEvents
from nodetopo.node.sources.podresources import Incarnation
from nodetopo.node.sources.socket_watch import SocketWatch
from nodetopo.node.usage_sampler import UsageSampler
from nodetopo.node.work_status import WorkStatus
from nodetopo.serving.workers import Workers

log = logging.getLogger(__name__)

# The kubelet saves several files for one container; a short silence suggests that it has finished.
_QUIET_SECONDS, _LONGEST_DEBOUNCE = 0.002, 0.02
# A newly bound pod is about to be admitted. A scan begun just before would only delay the one that shows it.
_ADMISSION_SECONDS = 0.05
_IDLE_SECONDS = 10  # then the gRPC channel is closed: its threads cost 0.4 millicores, and opening it 2 ms
_STUCK_SECONDS = 120
_FRESH_SECONDS = 1.3  # longer than a contradiction is waited out, and shorter than a reader takes for silence
_SCANS = {"per_second": 15, "burst": 4}  # two calls each, of the 100 a second and 10 at once that all clients share


class Agent:
    def __init__(self, settings: AgentSettings, sources: NodeSources, api: Api | None) -> None:
        self.settings, self.workers, self.registry = settings, Workers(), CollectorRegistry()
        self._scans = WorkStatus(self.registry, "scan", "Scans of the kubelet")
        self._writes = WorkStatus(self.registry, "write", "Writes of the topology object")
        self._samples = WorkStatus(self.registry, "usage_sample", "Reads of the kubelet's usage")
        self._scan_due, self._write_due, self._stopped = Notifier(), Notifier(), threading.Event()
        self._scanner = Scanner(settings, sources)
        self._files = FileEvents([sources.socket, *sources.checkpoints().values()], self._scan_due.notify)
        self._sockets = SocketWatch(sources.socket, sources.plugin_dirs(), self._on_sockets)
        self._latest: Scan | None = None
        self._kubelet: Incarnation | None = None  # of the last scan, even if that was held back
        self._scanned, self._scans_begun, self._latest_scan = threading.Condition(), 0, 0
        self._view = self._publisher = self._usage = self._dra = None
        if api:
            on_topology = self._write_due.notify if settings.publish else None
            self._view = ApiView(api, settings.node_name, self._on_node_or_pods, on_topology)
            self._dra = DraZones(api, settings.node_name, sources.pci_zone, self._scan_due.notify)
            if settings.publish:
                self._publisher = Publisher(api, self._view, self._write_due, self._writes, self._doubts)
        self._watches = [*self._view.watches, self._dra.watch] if self._view and self._dra else []
        if sources.summary and settings.usage_interval:
            self._usage = UsageSampler(sources.summary, settings, self._samples)
        self.registry.register(ReportCollector(self.report, self._fallbacks, self.problems))

    def publish_certificate(self, digest: str) -> None:
        """Put the SHA-256 of the server's self-signed certificate on the object, for readers to verify it by."""
        if self._publisher:
            self._publisher.certificate = digest
        else:
            log.warning(
                "no object is published, so the aggregator and the extender cannot verify this agent's self-signed "
                "certificate; give it one with --tls-cert-file, or pass --auth=none"
            )

    def start(self) -> None:
        for watch in self._watches:
            self.workers.start(f"{watch.kind.plural} watch", watch.run)
        self.workers.start("file events", self._files.run)
        self.workers.start("socket watch", self._sockets.run)
        self.workers.start("scanner", self._keep_scanning)
        if self._publisher:
            self.workers.start("publisher", partial(self._publisher.run, self._stopped))
        if self._usage:
            self.workers.start("usage", partial(self._usage.run, self._stopped))

    def stop(self) -> None:
        """Stop without waiting. The object stays, so that the scheduler never sees the node without one."""
        self._stopped.set()
        self._scan_due.notify()
        self._write_due.notify()
        self._files.stop()
        self._sockets.stop()
        for watch in self._watches:
            watch.stop()

    def list_once(self) -> None:
        """Read the API server without watching it, as `publish_once` needs. Raises UnavailableError."""
        for watch in self._view.watches if self._view else ():
            try:
                watch.list()
            except ApiError as error:
                cause = watch.kind.why_not_served if error.status == 404 else error
                raise UnavailableError(f"cannot list {watch.kind.plural}: {cause}") from None
        if problems := self._view and self._view.problems():
            raise UnavailableError(problems[0])

    def publish_once(self) -> Snapshot:
        """Scan and publish a single time. Raises UnavailableError or InputError."""
        while not (scan := self._scan()).judgement.publishable:
            time.sleep(0.05)
        if self._publisher:
            self._publisher.publish()
        return scan.snapshot

    def fresh_report(self) -> Report | None:
        """The report of a scan that begins after this call. If none ends in time, the report says so as a problem."""
        with self._scanned:
            wanted = self._scans_begun + 1
            self._scan_due.notify()
            is_fresh = self._scanned.wait_for(lambda: self._latest_scan >= wanted, _FRESH_SECONDS)
        report = self.report()
        if report and not is_fresh:
            return replace(report, problems=(*report.problems, f"no scan has ended within {_FRESH_SECONDS} s"))
        return report

    def report(self) -> Report | None:
        """The report of the last good scan."""
        if not (scan := self._latest):
            return None
        dra_warnings = self._dra.warnings(scan.snapshot.inventory) if self._dra else ()
        return build_report(
            scan.snapshot,
            scan.at,
            self._usage.latest() if self._usage else None,
            problems=self.problems(),
            warnings=(*scan.warnings, *filter(None, [self._samples.problem]), *dra_warnings),
            forbidden=self._forbidden(),
            overwritten=self._publisher.overwritten if self._publisher else None,
        )

    def failures(self) -> tuple[str, ...]:
        """Why the agent needs a restart."""
        now, works = time.monotonic(), {"scan": self._scans, "write": self._writes}
        stuck = [name for name, each in works.items() if now - (each.busy_since or now) > _STUCK_SECONDS]
        return (*self.workers.crashes, *(f"a {name} has not ended for {_STUCK_SECONDS} s" for name in stuck))

    def problems(self) -> tuple[str, ...]:
        """Why the agent is not ready."""
        found = [*self.failures(), *self._doubts(), *filter(None, [self._writes.problem])]
        found += self._view.problems() if self._view else ()
        if not found and not self._latest:
            found.append("the first scan has not ended")
        if not found and self._publisher and not self._publisher.published:
            found.append("the first write has not ended")
        return tuple(found)

    def _doubts(self) -> list[str]:
        """Why the last snapshot may not describe the kubelet."""
        scan = self._latest
        restarted = (
            "the kubelet has restarted since the last good scan" if scan and scan.kubelet != self._kubelet else ""
        )
        return [
            *filter(None, [self._scans.problem, self._sockets.problem, restarted]),
            *(scan.problems if scan else ()),
        ]

    def _forbidden(self) -> tuple[str, ...]:
        refused = [
            each.problem for each in (self._scans, self._writes, self._samples) if each.problem and each.forbidden
        ]
        return (*refused, *(self._view.forbidden() if self._view else ()))

    def _on_sockets(self) -> None:
        self._scan_due.notify()
        self._write_due.notify()  # a scan of a hanging kubelet takes seconds to fail

    def _on_node_or_pods(self) -> None:
        if self._publisher:
            self._publisher.note_pods()
        pods, scan = self._view.pods() if self._view else None, self._latest
        arriving = pods and scan and any(not pod.acknowledged and pod not in scan.snapshot.pods for pod in pods)
        self._scan_due.notify(within=_ADMISSION_SECONDS if arriving else 0)

    def _fallbacks(self) -> set[str]:
        return {each.checkpoint for each in self._latest.fallbacks} if self._latest else set()

    def _has_devices(self) -> bool:
        return bool(self._latest and self._latest.snapshot.inventory.devices)

    def _keep_scanning(self) -> None:
        backoff = Backoff(cap=2)
        budget = Budget(**_SCANS)
        while not self._stopped.is_set():
            budget.spend()
            had_devices, doubts = self._has_devices(), self._doubts()
            self._sockets.connect(plugins=had_devices)
            try:
                with self._scans.attempt():
                    judgement = self._scan().judgement
            except (UnavailableError, InputError):
                wait = backoff.delay()
            else:
                backoff.reset()
                if judgement.watch_lags and self._view:
                    self._view.reconnect()
                interval = self.settings.interval * random.uniform(0.9, 1)
                wait = min(filter(None, [judgement.look_again, interval]), default=math.inf)
            if self._doubts() != doubts:
                self._write_due.notify()
            if self._has_devices() and not had_devices:  # their plugins were not watched during this scan
                self._scan_due.notify()
            if not self._scan_due.wait(min(wait, _IDLE_SECONDS)) and wait > _IDLE_SECONDS:
                self._scanner.close()
                self._scan_due.wait(wait - _IDLE_SECONDS)
            self._stopped.wait(budget.wait())
            self._scan_due.wait_for_quiet(_QUIET_SECONDS, at_most=_LONGEST_DEBOUNCE)
        self._scanner.close()

    def _scan(self) -> Scan:
        self._scans_begun += 1
        pods, node = (self._view.pods(), self._view.node()) if self._view else (None, None)
        scan = self._scanner.scan(pods, node, self._dra.zones() if self._dra else {})
        self._kubelet = scan.kubelet
        if scan.judgement.publishable:
            with self._scanned:
                self._latest, self._latest_scan = scan, self._scans_begun
                self._scanned.notify_all()
            if self._publisher and pods is not None:
                self._publisher.offer(scan.snapshot)
        return scan
