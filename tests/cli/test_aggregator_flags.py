"""Wrong flags of `nodetopo aggregator` end it with status 2 and the cause."""

import pytest

from nodetopo.cli import daemon
from nodetopo.cli.main import main


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--node-selector=a=b=c", "cannot read the label selector"),
        ("--namespace=Team/A", "not the name of a namespace"),
        ("--node-groups=absent.yaml", "cannot read absent.yaml"),
        ("--restart-threshold=-1", "not a whole number"),
        ("--usage-interval=0", "100ms or more"),
        ("--usage-interval=5m --usage-expiry=1m", "longer than --usage-interval"),
        ("--agent-url=http://{ip}:8080", "'{ip}' is neither {name} nor {address}"),
        ("--agent-url={address}:8080", "is not a URL"),
        ("--agent-url=http://{address}:http", "is not a URL"),
        ("--agent-url=https://me:secret@{address}", "may not hold a user or password"),
        ("--agent-url=http://{address} --agent-ca-file=ca", "begins with https://"),
        ("--viewer-account=viewer", "not a namespace and a name"),
        ("--tls-cert-file=cert", "go together"),
    ],
)
def test_a_wrong_flag(flags, cause, capsys, monkeypatch):
    monkeypatch.setattr(daemon, "start_logging", lambda _: None)  # it would replace pytest's handlers
    with pytest.raises(SystemExit) as ended:
        raise SystemExit(main(["aggregator", "--kubeconfig=absent", *flags.split()]))
    assert ended.value.code == 2
    assert cause in capsys.readouterr().err
