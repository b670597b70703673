"""Each generated file, by its path in the repository."""

from docs.generate import api, chart, commands, metrics

FILES = {
    "agent/nodetopo/aggregator/web/openapi.json": api.openapi,
    "docs/reference/chart-values.md": chart.reference,
    "docs/reference/commands.md": commands.reference,
    "docs/reference/fields.md": api.fields,
    "docs/reference/metrics.md": metrics.reference,
    "docs/reference/routes.md": api.routes,
}
