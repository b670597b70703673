"""`nodetopo doctor`."""

import argparse
import shlex
from collections import Counter
from typing import get_args

from nodetopo.cli import asking
from nodetopo.cli.render.output import Screen, Style, Styled, note, print_document
from nodetopo.client.connection import Connection
from nodetopo.doctor.diagnosing import CHECKS, diagnose
from nodetopo.doctor.evidence import Evidence
from nodetopo.doctor.findings import Diagnosis, Finding, Severity
from nodetopo.model.base.units import counted, some

_STYLES = {"ok": Style.GREEN, "skipped": Style.DIM, "note": Style.CYAN, "warning": Style.YELLOW, "error": Style.RED}
_INDENT = 9
_MOST_DETAILS = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    asking.add_output(parser)
    asking.add_selector(parser)
    asking.add_namespace(parser, "only this namespace's rejected, waiting and misaligned pods (default: all)")
    asking.add_connection(parser)


def run(args: argparse.Namespace) -> int:
    connection = Connection(args)
    diagnosis = diagnose(Evidence(connection, args.selector, asking.namespace(args)))
    if args.output:
        print_document(diagnosis, args.output)
    else:
        _print(Screen(), diagnosis, shlex.join(["kubectl", *asking.kubectl_flags(args)]))
    note(*connection.remarks_on_who_answered())
    return 0 if diagnosis.healthy else 1


def _print(screen: Screen, diagnosis: Diagnosis, kubectl: str) -> None:
    skipped: dict[str, list[str]] = {}
    for check in diagnosis.items:
        if check.incomplete:
            skipped.setdefault(check.incomplete, []).append(check.name)
        elif not check.findings:
            screen.paragraph(CHECKS[check.name][1], _label("ok"))
    for reason, names in skipped.items():
        screen.paragraph(f"{', '.join(names).capitalize()}: {reason}.", _label("skipped"))
    findings = [finding for check in diagnosis.items for finding in check.findings]
    for finding in sorted(findings, key=lambda each: get_args(Severity).index(each.severity)):
        screen.line()
        _print_finding(screen, finding)
        if finding.command:  # it is not wrapped, so that it can be pasted
            screen.line(" " * _INDENT, finding.command.replace("kubectl ", f"{kubectl} "))
    counts = Counter[str](finding.severity for finding in findings)
    totals = [counted(counts[each], each) for each in get_args(Severity) if counts[each]]
    incomplete = sum(map(len, skipped.values()))
    ending = f" {counted(incomplete, 'check')} could not be completed." if incomplete else ""
    screen.line()
    screen.line(Styled(f"{', '.join(totals) or 'Nothing is wrong'}.", Style.BOLD), ending)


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
