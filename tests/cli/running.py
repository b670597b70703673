"""The commands, run in this process as a user would run them."""

import contextlib
import io
import json
import os
from typing import NamedTuple
from unittest import mock

from nodetopo.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def rows(self):
        """A table in a pipe, as one mapping for each line."""
        header, *lines = (line.split() for line in self.out.splitlines())
        return [dict(zip(header, line, strict=True)) for line in lines]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def run(*words, columns=0, colour=False):
    """Into a pipe, or with `columns` into a terminal that wide."""
    out, err = Terminal() if columns else io.StringIO(), io.StringIO()
    environment = {"COLUMNS": str(columns), "TERM": "xterm", "NO_COLOR": "" if colour else "1"}
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), mock.patch.dict(os.environ, environment):
        try:
            status = main([str(word) for word in words])
        except SystemExit as ending:
            status = ending.code
    return Result(status, out.getvalue(), err.getvalue())
