"""`nodetopo demo`."""

import argparse
import contextlib
import logging
import shlex
import shutil
import sys
from pathlib import Path

from nodetopo.cli import daemon, flags, simulation
from nodetopo.cli.commands import top
from nodetopo.cli.main import build_parser
from nodetopo.cli.render.output import Screen, Style, Styled
from nodetopo.simulate.demo import workloads
from nodetopo.simulate.demo.cluster import Demo
from nodetopo.simulate.server import http_url

_USUAL_PORT = 8080


def add_arguments(parser: argparse.ArgumentParser) -> None:
    simulation.add_address(parser, _USUAL_PORT)
    flags.add_verbosity(parser)


def run(args: argparse.Namespace) -> int:
    daemon.start_logging(args.v)
    if not args.v:  # the agent that is stale on purpose would complain
        logging.getLogger("nodetopo").setLevel(logging.ERROR)
    screen, ended = Screen(), simulation.termination()
    screen.line(
        Styled("This cluster is simulated.", Style.BOLD),
        " The agents, the aggregator and the extender are the real ones.",
    )
    sys.stdout.flush()
    with contextlib.ExitStack() as cleanup:
        options = simulation.server_options(args, _USUAL_PORT)
        demo = Demo(cleanup, options)
        demo.start(ended)
        _introduce(screen, demo, http_url(options.address, demo.aggregator.port))
        while not ended.wait(1):
            demo.check()
    return 0


def _introduce(screen: Screen, demo: Demo, url: str) -> None:
    screen.line()
    top.run(build_parser("top").parse_args(["nodes", "--aggregator", url]))
    screen.line()
    screen.line("The extender has been at work in the namespace batch.")
    for sentence in demo.story:
        screen.line("- ", sentence)
    screen.line()
    screen.line("Open ", Styled(url, Style.BOLD), ", or try these in another terminal:")
    pending = [f"pod/{workloads.UNSCHEDULABLE.name}", "-n", workloads.UNSCHEDULABLE.namespace]
    group = workloads.WAITING_GROUP
    suggestions: dict[str, list[str]] = {
        "a fragmented node: GPUs are free in one zone, CPUs in the other": ["describe", workloads.FRAGMENTED_NODE],
        "why the pending pod fits no zone": ["fit", *pending],
        "what to move so that it does": ["plan", "room", *pending],
        "why a pod group waits": ["fit", f"pod/{group.name}-0", "-n", group.namespace],
        "where a smaller one would go": ["fit", str(demo.write_manifest(workloads.INFERENCE))],
        "pinned CPUs that are idle": ["top", "zones", "--sort-by", "cpu-idle"],
        f"why {workloads.STALE_NODE} is stale": ["doctor"],
        "DaemonSet pods that are out of date": ["outdated"],
    }
    for purpose, words in suggestions.items():
        screen.line(Styled(f"  # {purpose}", Style.DIM))
        screen.line("  ", shlex.join([*_program(), *words, "--aggregator", url]))
    screen.line()
    screen.line("Ctrl-C ends it and leaves nothing behind.")
    sys.stdout.flush()


def _program() -> list[str]:
    """How to run this program from another terminal, where its virtual environment is not active."""
    script = Path(sys.argv[0]).absolute()
    if script.name not in ("nodetopo", "kubectl-nodetopo"):
        return [sys.executable, "-m", "nodetopo"]
    found = shutil.which(script.name)
    installed = found and Path(found).samefile(script) and Path(found).parent != Path(sys.prefix, "bin")
    return [script.name if installed else str(script)]
