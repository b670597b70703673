"""`nodetopo doctor`. A check yields findings, and raises UnavailableError where it can go no further."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from typing import get_args

from nodetopo.cli import asking
from nodetopo.cli.connection import Connection
from nodetopo.cli.doctor import fingerprints, installation, permissions, policies, publishers, rejections, scheduler
from nodetopo.cli.doctor.evidence import Evidence
from nodetopo.cli.doctor.findings import Check, Diagnosis, Finding, Severity
from nodetopo.cli.output import Screen, Style, Styled, print_document
from nodetopo.cli.units import counted, some
from nodetopo.model.errors import UnavailableError

# Causes come before their effects. Each has what it means that it passes.
_CHECKS: dict[str, tuple[Callable[[Evidence], Iterator[Finding]], str]] = {
    "crd": (installation.crd, "The NodeResourceTopology CRD is installed."),
    "permissions": (permissions.permissions, "No permission is missing."),
    "aggregator": (installation.aggregator, "The aggregator answers."),
    "agents": (installation.agents, "Every node has an agent and a topology object."),
    "publishers": (publishers.publishers, "No second publisher was seen."),
    "fingerprints": (fingerprints.fingerprints, "No fingerprint is stale."),
    "policies": (policies.policies, "Nodes with several zones pin, under a policy that the scheduler knows."),
    "scheduler": (scheduler.scheduler, "The scheduler runs, and its settings agree with the objects."),
    "rejections": (rejections.rejections, "No rejected pod is known from the last hour."),
}
_STYLES = {"ok": Style.GREEN, "skipped": Style.DIM, "note": Style.CYAN, "warning": Style.YELLOW, "error": Style.RED}
_INDENT = 9
_MOST_DETAILS = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    asking.add_output(parser)
    asking.add_selector(parser)
    asking.add_namespace(parser, "only this namespace's rejected pods (default: all)")
    asking.add_connection(parser)


def run(args: argparse.Namespace) -> int:
    evidence = Evidence(Connection(args), args.selector, asking.namespace(args))
    if evidence.optional(lambda: evidence.nodes) == []:
        raise UnavailableError(f"no node matches {args.selector}" if args.selector else "the cluster has no nodes")
    checks = [_check(name, evidence) for name in _CHECKS]
    diagnosis = Diagnosis(all(each.severity == "note" for check in checks for each in check.findings), checks)
    if args.output:
        print_document(diagnosis, args.output)
    else:
        _print(Screen(), diagnosis)
    return 0 if diagnosis.healthy else 1


def _check(name: str, evidence: Evidence) -> Check:
    findings = []
    try:
        for finding in _CHECKS[name][0](evidence):
            findings.append(finding)
    except UnavailableError as error:
        return Check(name, findings, str(error))
    return Check(name, findings, "")


def _print(screen: Screen, diagnosis: Diagnosis) -> None:
    skipped: dict[str, list[str]] = {}
    for check in diagnosis.items:
        if check.incomplete:
            skipped.setdefault(check.incomplete, []).append(check.name)
        elif not check.findings:
            screen.paragraph(_CHECKS[check.name][1], _label("ok"))
    for reason, names in skipped.items():
        screen.paragraph(f"{', '.join(names).capitalize()}: {reason}.", _label("skipped"))
    findings = [finding for check in diagnosis.items for finding in check.findings]
    for finding in sorted(findings, key=lambda each: get_args(Severity).index(each.severity)):
        screen.line()
        _print_finding(screen, finding)
    counts = Counter[str](finding.severity for finding in findings)
    tally = [counted(counts[each], each) for each in get_args(Severity) if counts[each]]
    incomplete = sum(map(len, skipped.values()))
    ending = f" {counted(incomplete, 'check')} could not be completed." if incomplete else ""
    screen.line()
    screen.line(Styled(f"{', '.join(tally) or 'Nothing is wrong'}.", Style.BOLD), ending)


def _print_finding(screen: Screen, finding: Finding) -> None:
    indent = " " * _INDENT
    screen.paragraph(finding.message, _label(finding.severity))
    if finding.nodes and not finding.details:
        screen.paragraph(some(finding.nodes, 8), indent, "- ")
    for detail in finding.details[:_MOST_DETAILS]:
        screen.paragraph(detail, indent, "- ")
    if (more := len(finding.details) - _MOST_DETAILS) > 0:
        screen.line(indent, Styled(f"- and {more:,} more, in -o yaml", Style.DIM))
    screen.paragraph(finding.remedy, indent, Styled("Remedy: ", Style.BOLD))


def _label(word: str) -> Styled:
    return Styled(word.upper().ljust(_INDENT), _STYLES[word])
