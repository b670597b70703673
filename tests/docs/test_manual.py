"""The reference pages say what the program has: nothing more, nothing less. test_monitoring.py has the metrics."""

import re
import typing

import msgspec
import pytest

from nodetopo.aggregator.routes import PREFIX
from nodetopo.aggregator.settings import AggregatorSettings
from nodetopo.aggregator.single_listing import list_once
from nodetopo.api import documents
from nodetopo.api.fit_documents import FitAnswer
from nodetopo.api.plan_documents import DrainPlan, NodesPlan, PolicyPlan, RoomPlan
from nodetopo.cli.main import COMMANDS, build_parser
from nodetopo.doctor.findings import Diagnosis
from nodetopo.model.topology.report import Report
from tests.cluster.objects import Objects
from tests.docs import manual
from tests.lab.cluster import ROOT

PAGE = manual.sections("commands.md")
DOCTOR = manual.sections("doctor.md")
ROUTES = manual.sections("api.md")


def documented_flags(command):
    """The row of each flag, from the command's section and from those that say that they belong to it."""
    shared = [text for text in PAGE.values() if command in manual.code("".join(re.findall("flags belong to .*", text)))]
    rows = [row for text in (PAGE["Flags of every command"], PAGE[command], *shared) for row in manual.rows(text)]
    return {each.split()[0]: row[1] for row in rows for each in manual.code(row[0])}


def test_every_command_is_listed():
    assert set(re.findall(r"^\| \[`([\w-]+)`\]", PAGE["Commands"], re.MULTILINE)) == COMMANDS.keys()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_flags_and_their_choices_and_defaults_are_those_of_the_command(command):
    actions = {flag: each for flag, each in build_parser(command)._option_string_actions.items() if each.dest != "help"}
    documented = documented_flags(command)
    assert documented.keys() == actions.keys()
    for flag, action in actions.items():
        for choice in action.choices or ():
            assert f"`{choice}`" in documented[flag] or f"`-o {choice}`" in PAGE[command]
        if default := re.search(r"\(default: (\d\w*|true|false)\b", action.help or ""):
            assert f"Default: {default[1]}" in documented[flag]


def test_every_finding_is_listed():
    source = "".join(path.read_text() for path in (ROOT / "agent/nodetopo").rglob("*.py"))
    listed = {name: row[1].strip() for row in manual.rows(DOCTOR["Findings"]) for name in manual.code(row[0])}
    assert set(re.findall(r'\b(?:Finding|Advice)\(\s*"(\w+)"', source)) == listed.keys()
    rows = {name: row[2] for row in manual.rows(DOCTOR["Findings"]) for name in manual.code(row[0])}
    for reason, severity in re.findall(r'Finding\(\s*"(\w+)",\s*"(\w+)"', source):
        assert listed[reason] == severity or f"It is a {severity} where" in rows[reason]


def field_names(*kinds, opaque=()):
    """The JSON fields of these documents at any depth, but for those inside the `opaque` fields."""
    names = set()
    for kind in kinds:
        names |= field_names(*typing.get_args(kind), opaque=opaque)
        for field in msgspec.structs.fields(kind) if hasattr(kind, "__struct_fields__") else ():
            names.add(field.encode_name)
            if field.encode_name not in opaque:
                names |= field_names(field.type, opaque=opaque)
    return names


def first_cells(text):
    return "".join(row[0] for row in manual.rows(text))


def test_the_json_fields_are_those_of_the_answers():
    kinds = (documents.Cluster, documents.NodeDetail, documents.Namespace, documents.PodDocument, documents.Outdated)
    from_the_report = ("nodeWide", "overwritten", "policies", "hardware", "memory", "devices", "containers")
    assert set(manual.code(ROUTES["Fields"] + first_cells(ROUTES["Amounts"]))) == field_names(
        *kinds, opaque=from_the_report
    )
    reported = {name for name in manual.code(first_cells(ROUTES["The agent's routes"])) if " " not in name}
    assert reported == {field.encode_name for field in msgspec.structs.fields(Report)}
    assert set(manual.code(ROUTES["Plans' fields"])) == field_names(RoomPlan, NodesPlan, DrainPlan, PolicyPlan)
    assert field_names(FitAnswer) <= set(manual.code(manual.sections("fit.md")["The route"]))
    assert field_names(Diagnosis) <= set(manual.code(DOCTOR["Doctor"]))


def test_the_json_routes_and_their_parameters_are_those_of_the_aggregator():
    served = {
        f"{route.method} {PREFIX}{route.path.format(name='NAME')}": set(route.parameters)
        for route in list_once(Objects(), AggregatorSettings()).table
    }
    listed = [row for row in manual.rows(ROUTES["The aggregator's routes"]) if PREFIX in row[0]]
    assert {manual.code(route)[0]: set(manual.code(parameters)) for route, parameters, _ in listed} == served
