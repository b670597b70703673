"""The two ways in which a command fails, and safe quoting of other people's text."""


class InputError(ValueError):
    """A flag, file or field is wrong. The message names the cause; a command exits with status 2."""


class UnavailableError(Exception):
    """Something outside could not be read or written just now; a command exits with status 1."""


def quoted(value: object, limit: int = 60) -> str:
    """A short, escaped rendering of input for an error message."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[:limit]}..."


def printable(text: str) -> str:
    """`text` with control characters escaped, so that it cannot forge a log line or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def shortened(text: str, limit: int = 300) -> str:
    """Other people's text for a message: printable, and cut to about `limit` characters."""
    return printable(text[:limit]) + "..." * (len(text) > limit)
