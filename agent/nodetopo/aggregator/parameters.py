"""The check of a query's names: a misspelt filter must not look like one that everything passed."""

from collections.abc import Mapping, Sequence

from nodetopo.model.base.errors import InputError, quoted


def refuse_unknown(query: Mapping[str, str], known: Sequence[str]) -> None:
    if unknown := query.keys() - set(known):
        raise InputError(f"{quoted(min(unknown))} is no parameter of this route; it has {', '.join(known) or 'none'}")
