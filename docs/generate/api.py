"""The aggregator's routes and the JSON documents: as an OpenAPI document, and as reference pages."""

import inspect
import json
import typing
from collections.abc import Iterator
from typing import Any

import msgspec

from docs.generate.fields import meanings, structs
from docs.generate.markdown import page, sentence, table
from nodetopo import __version__
from nodetopo.aggregator.questions import Route
from nodetopo.aggregator.routes import PREFIX, declared_routes
from nodetopo.api.documents import Failure
from nodetopo.doctor.findings import Diagnosis
from nodetopo.model.topology.report import Report

_REFERENCE = "#/components/schemas/{name}"
_UNITS = """\
An amount is an object keyed by resource name. CPU is in cores, and the rest in bytes or units. Ages are seconds,
and times are Unix time. What is unknown is absent or null, never zero. An empty field may be left out."""
_FAILURES = {
    "400": "The input is wrong, or a parameter is unknown.",
    "401": "The token is missing or invalid.",
    "403": "The token's user may not get `/nodetopo`.",
    "404": "There is no such node, namespace or pod.",
    "413": "The manifest is larger than 1 MiB.",
    "429": "Too many requests are waiting.",
    "503": "The aggregator has not listed the cluster yet.",
}
_INTRODUCTION = """\
The aggregator and the agents only read. Both listen on port 8080, and
[ask for a token](../concepts/security.md#tokens).

```sh
nodetopo dashboard --port 8080 &    # it adds your credentials
curl http://127.0.0.1:8080/api/v1/cluster
curl http://127.0.0.1:8080/openapi.json
```

A POST takes a [manifest](fit.md#manifests) as its body. While a watch of the API server is broken, the aggregator
goes on answering, and `age` says for how long."""
_OTHER_ROUTES = (
    ("`GET /`", "The aggregator", "The web page."),
    ("`GET /openapi.json`", "The aggregator", "The routes above, as an OpenAPI 3.1 document."),
    (
        "`GET /api/v1/node`",
        "An agent",
        "Its [Report](fields.md#report), or 503 until the first scan has ended. With `Cache-Control: no-cache` it "
        "scans the kubelet first. If that takes over 1.3 s, `problems` says so.",
    ),
    ("`POST /filter`, `/prioritize`, `/bind`, `/preempt`", "The extender", "kube-scheduler's extender protocol."),
    ("`GET /metrics`", "Each", "Its [metrics](metrics.md)."),
    ("`GET /healthz`", "Each", "200 while its threads are alive."),
    ("`GET /readyz`", "Each", "200 once it can do its job. Otherwise 503, with the reasons."),
)

_ROUTES = sorted(declared_routes(), key=lambda route: (route.places_pods or "plan" in route.path, route.path))


def _answer(route: Route) -> type:
    return typing.cast(type, typing.get_type_hints(route.answer)["return"])


def _schemas(*kinds: type) -> tuple[dict[type, str], dict[str, Any]]:
    """The name of each struct within the kinds, and the schemas by name."""
    every = list(dict.fromkeys(each for kind in kinds for each in structs(kind)))
    references, schemas = msgspec.json.schema_components(every, ref_template=_REFERENCE)
    names = {kind: each["$ref"].rpartition("/")[2] for kind, each in zip(every, references, strict=True)}
    for kind, name in names.items():
        schemas[name].pop("description", None)
        if own := vars(typing.get_origin(kind) or kind).get("__doc__"):
            schemas[name]["description"] = " ".join(own.split())
        for field, meaning in meanings(kind).items():
            schemas[name]["properties"][field] |= {"description": meaning} if meaning else {}
    return names, schemas


def openapi() -> str:
    names, schemas = _schemas(*map(_answer, _ROUTES), Failure)

    def reply(kind: type, meaning: str) -> dict[str, object]:
        schema = {"$ref": _REFERENCE.format(name=names[kind])}
        return {"description": meaning, "content": {"application/json": {"schema": schema}}}

    def operation(route: Route) -> dict[str, object]:
        text = {"type": "string"}
        in_path = [{"name": "name", "in": "path", "required": True, "schema": text}] * ("{name}" in route.path)
        in_query = [
            {"name": name, "in": "query", "description": sentence(meaning), "schema": text}
            for name, meaning in route.parameters.items()
        ]
        manifest = {"application/yaml": {"schema": text}, "application/json": {"schema": {"type": "object"}}}
        body = {"requestBody": {"description": "A manifest.", "content": manifest}} if route.method == "POST" else {}
        failure = {"$ref": "#/components/responses/Failure"}
        return {
            "operationId": route.answer.__name__,
            "summary": inspect.getdoc(route.answer),
            "parameters": in_path + in_query,
            **body,
            "responses": {"200": reply(_answer(route), "The answer."), "default": failure},
        }

    statuses = " ".join(f"{status}: {meaning}" for status, meaning in _FAILURES.items())
    document = {
        "openapi": "3.1.0",
        "info": {"title": "nodetopo aggregator", "version": __version__, "description": " ".join(_UNITS.split())},
        "security": [{"token": []}],
        "paths": {PREFIX + route.path: {route.method.lower(): operation(route)} for route in _ROUTES},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Failure": reply(Failure, statuses)},
            "schemas": schemas,
        },
    }
    return json.dumps(document, indent=1) + "\n"


def routes() -> str:
    names, _ = _schemas(*map(_answer, _ROUTES))
    sections = []
    for route in _ROUTES:
        sections += [f"## {route.method} {PREFIX}{route.path.format(name='NAME')}"]
        sections += [f"{inspect.getdoc(route.answer)} The answer is {_link(names[_answer(route)])}."]
        rows = [(f"`{name}`", sentence(meaning)) for name, meaning in route.parameters.items()]
        sections += [table(("Parameter", "Meaning"), rows)] * bool(rows)
    return page(
        "Routes",
        _INTRODUCTION,
        *sections,
        "## Failures",
        f"Any other status than 200 comes with a {_link('Failure')}.",
        table(("Status", "Meaning"), _FAILURES.items()),
        "## Other routes",
        table(("Route", "Served by", "Answer"), _OTHER_ROUTES),
    )


def fields() -> str:
    names, schemas = _schemas(*map(_answer, _ROUTES), Failure, Diagnosis, Report)
    uses = (
        "These are the answers of the [routes](routes.md), and of the commands with `-o json`. `doctor` prints a "
        f"{_link('Diagnosis')}.\n`top zones` adds the field `node` to each zone. "
        "[Accounting](../concepts/accounting.md) defines the amounts."
    )
    sections = (part for kind in names for part in _section(kind, names, schemas))
    return page("JSON fields", uses, _UNITS, *sections)


def _section(kind: type, names: dict[type, str], schemas: dict[str, Any]) -> Iterator[str]:
    """A struct that extends another of the page lists only its own fields."""
    schema = schemas[names[kind]]
    base = next((each for each in (typing.get_origin(kind) or kind).__mro__[1:] if each in names), None)
    inherited = schemas[names[base]]["properties"] if base else {}
    yield f"## {_title(names[kind])}"
    if text := " ".join(filter(None, [schema.get("description"), base and f"It extends {_link(names[base])}."])):
        yield text.replace("fields.md", "")
    rows = [
        (f"`{name}`", _type(each, schemas).replace("fields.md", ""), each.get("description", ""))
        for name, each in schema["properties"].items()
        if name not in inherited
    ]
    yield table(("Field", "Type", "Meaning"), rows)


def _type(schema: dict[str, Any], schemas: dict[str, Any]) -> str:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return _type(schemas[name], schemas) if "enum" in schemas[name] else _link(name)
    if "enum" in schema:
        return ", ".join(f"`{each}`" for each in schema["enum"])
    if "anyOf" in schema:
        kinds = [_type(each, schemas) for each in schema["anyOf"]]
        return "number" if kinds == ["integer", "number"] else " or ".join(sorted(kinds, key="null".__eq__))
    if schema["type"] == "array":
        return f"list of {_type(schema['items'], schemas)}"
    if schema["type"] == "object":
        values = _type(schema["additionalProperties"], schemas)
        return "amount" if values == "number" else f"map of {values}"
    return str(schema["type"])


def _title(name: str) -> str:
    return f"{name.split('_')[1]}List" if name.startswith("Items_") else name


def _link(name: str) -> str:
    return f"[{_title(name)}](fields.md#{_title(name).lower()})"
