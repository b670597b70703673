import pytest

from tests.cli.running import run


@pytest.mark.parametrize("command", ["fit", "simulate"])
def test_a_closed_standard_input_is_wrong_usage(command, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    monkeypatch.setattr("nodetopo.cli.daemon.start_logging", lambda _: None)  # it would take over pytest's log
    assert run(command, "-") == (2, "", f"nodetopo {command}: standard input is closed\n")
