"""Tables and sentences."""

from collections.abc import Iterable, Sequence


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    head, *body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([head, "|---" * len(headings) + "|", *body])


def sentence(text: str) -> str:
    """A comment or a help text, with a capital and a full stop. A first word that is a name keeps its case."""
    first = text.split(" ")[0].rstrip(",;:")
    is_word = first.replace("'", "").replace("-", "").isalpha() and first.islower() and first != "kubectl"
    return (text[0].upper() + text[1:] if is_word else text) + "." * (not text.endswith("."))


def page(title: str, *parts: str) -> str:
    return "\n\n".join(["<!-- `make docs` writes this page from the code. -->", f"# {title}", *parts]) + "\n"
