import subprocess
import sys

from tests.lab.cluster import ROOT


def test_the_generated_code_is_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "protos/generate.py", tmp_path], check=True)
    for name in ("nodetopo/node/sources/podresources_pb2.py", "nodetopo/node/sources/podresources_pb2.pyi"):
        assert (ROOT / "agent" / name).read_text() == (tmp_path / name).read_text(), "run `make protos`"
