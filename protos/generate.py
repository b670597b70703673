"""Generate the Python messages for podresources.proto, into the package or into the directory given."""

import sys
from pathlib import Path

from grpc_tools import protoc

PROTOS = Path(__file__).resolve().parent

if __name__ == "__main__":
    out = Path(sys.argv[1]) if sys.argv[1:] else PROTOS.parent / "agent"
    sys.exit(
        protoc.main(
            [
                "protoc",
                f"-Inodetopo/node/sources={PROTOS}",
                f"--plugin=protoc-gen-mypy={Path(sys.executable).with_name('protoc-gen-mypy')}",
                f"--python_out={out}",
                f"--mypy_out=quiet:{out}",
                "nodetopo/node/sources/podresources.proto",
            ]
        )
    )
