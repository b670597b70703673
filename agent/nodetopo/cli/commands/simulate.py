"""`nodetopo simulate`."""

import argparse
import logging
import shlex
import signal
import threading

from nodetopo.cli import daemon, flags, inputs, simulation
from nodetopo.client.api_server import connect
from nodetopo.kube.client import KUBECTL_RETRIES
from nodetopo.model.base.errors import InputError, UnavailableError
from nodetopo.model.base.yaml_documents import Document, read_documents
from nodetopo.model.machines.machine import RUN, SIMULATED
from nodetopo.serving.options import listen
from nodetopo.simulate.publisher import SimulatedAgents
from nodetopo.simulate.scenario import read_scenario
from nodetopo.simulate.server import NodeServer
from nodetopo.simulate.simulator import Simulator

log = logging.getLogger(__name__)

_USUAL_PORT = 8090


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="node files and KWOK usage objects, or - for standard input"
    )
    simulation.add_address(parser, _USUAL_PORT)
    flags.add_verbosity(parser)


def run(args: argparse.Namespace) -> int:
    daemon.start_logging(args.v)
    scenario = read_scenario(document for name in args.files for document in _read(name))
    if not scenario.machines:
        raise InputError(f"{', '.join(args.files)}: no nodes are described; they are a list under `nodes:`")
    api = connect(args, retries=KUBECTL_RETRIES)
    publisher = SimulatedAgents(api)
    simulator = Simulator(api, scenario, publisher.publish)
    deletions = publisher.watch_deletions(simulator.look_again)
    listener = listen(simulation.server_options(args, _USUAL_PORT))
    server = NodeServer(listener, simulator, lambda name: publisher.report(name, simulator.usage.summary(name)))
    publisher.require_crd()
    ended = simulation.termination()
    try:
        simulator.workers.start("server", server.run)
        simulator.workers.start("topology objects", deletions.run)
        log.info("adding %d simulated nodes to %s", len(scenario.machines), api.credentials.server)
        simulator.start(ended)
        _supervise(simulator, server, ended)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait for a slow API server
        deletions.stop()
        if removed := simulator.stop():
            log.info("removed %d simulated nodes", removed)
    return 0


def _supervise(simulator: Simulator, server: NodeServer, ended: threading.Event) -> None:
    announced = False
    while not ended.wait(1 if announced else 0.05):
        if simulator.workers.crashes:
            raise UnavailableError(simulator.workers.crashes[0])
        if not announced and not simulator.problems():
            announced = True
            print(
                f"Simulated nodes are Ready: {len(simulator.states)}. Ctrl-C removes them.",
                f"  list them:   kubectl get nodes -l {RUN}={simulator.run}",
                f"  run a pod:   it must tolerate the taint {SIMULATED}",
                f"  aggregate:   nodetopo aggregator --agent-url {shlex.quote(server.agent_url)}",
                sep="\n",
                flush=True,
            )


def _read(file: str) -> list[Document]:
    return read_documents(inputs.read(file), inputs.source(file))
