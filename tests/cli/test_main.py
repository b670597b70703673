"""What holds for every command: output that cannot be written, and completion in a shell."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from nodetopo.api.documents import Items
from tests.cli.canned import node


def shell(script):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "-c", script], env={**os.environ, "PATH": path}, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(
    ("nodes", "ending", "cause"),
    [
        (1, ">/dev/full", "No space left on device"),
        (300, "-o yaml >/dev/full", "No space left on device"),
        (0, "--help >/dev/full", "No space left on device"),
        (0, ">&-", "standard output is closed"),
    ],
)
def test_output_that_cannot_be_written_is_one_line(canned, nodes, ending, cause):
    canned.answers["nodes"] = Items([node(f"n{each}") for each in range(nodes)])
    done = shell(f"PYTHONUNBUFFERED= nodetopo top --aggregator {canned.url} {ending}")
    assert done.returncode == 1 and done.stderr.endswith(f": cannot write the output: {cause}\n")
    assert done.stderr.count("\n") == 1


def test_bash_completes_commands_words_flags_and_only_paths_from_the_directory(tmp_path):
    (tmp_path / "pod.yaml").touch()
    expected = {
        "de": "demo describe",
        "top z": "zones",
        "top --as-g": "--as-group",
        "fit p": "pod.yaml",
        "describe p": "",
    }
    script = f"""cd {tmp_path}; source <(nodetopo completion bash)
        completer=$(complete -p nodetopo | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        for typed in {" ".join(map(repr, expected))}; do
            COMP_LINE="nodetopo $typed"; COMP_POINT=${{#COMP_LINE}}; COMP_TYPE=9
            $completer nodetopo; echo ${{COMPREPLY[@]}}
        done"""
    assert shell(script).stdout.splitlines() == [*expected.values()]
