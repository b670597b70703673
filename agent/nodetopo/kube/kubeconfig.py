"""Resolves a kubeconfig, exec plugins included, and prints Credentials or an error as JSON. Run as a child."""

import logging
import os
import sys
from pathlib import Path

import msgspec
import yaml
from kubernetes.client import Configuration
from kubernetes.config import kube_config

from nodetopo.kube.credentials import Credentials


class _Fail(logging.Handler):
    """The library only logs a failed exec plugin, and goes on without credentials."""

    def emit(self, record: logging.LogRecord) -> None:
        raise RuntimeError(record.getMessage())


def resolve(paths: str, context: str) -> Credentials:
    files = {path: content for path in paths.split(os.pathsep) if (content := yaml.safe_load(Path(path).read_bytes()))}
    if not files:
        raise ValueError("it is empty")
    merged = kube_config.KubeConfigMerger(os.pathsep.join(files)).config
    # For kubectl the first file's current-context counts; the library would take the last's.
    context = context or next(filter(None, (content.get("current-context") for content in files.values())), "")
    loader = kube_config.KubeConfigLoader(merged, active_context=context or None, config_base_path=None)
    settings = Configuration()
    loader.load_and_set(settings)
    chosen = loader.current_context["context"]
    cluster = merged["clusters"].get_with_name(chosen["cluster"])["cluster"]
    return Credentials(
        server=settings.host.rstrip("/"),
        namespace=chosen.get("namespace") or "default",
        authority=_read(settings.ssl_ca_cert),
        verify=settings.verify_ssl,
        server_name=settings.tls_server_name or "",
        proxy=cluster.safe_get("proxy-url") or "",
        client_identity="\n".join(filter(None, map(_read, (settings.cert_file, settings.key_file)))),
        authorization=next(iter(settings.api_key.values()), "").strip(),
    )


def _read(path: str | None) -> str:
    return Path(path).read_text() if path else ""


def main() -> None:
    logging.basicConfig(level=logging.ERROR, handlers=[_Fail()])
    answer: Credentials | str
    try:
        answer = resolve(*sys.argv[1:])
    except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a secret
        answer = f"not valid YAML at line {error.problem_mark.line + 1 if error.problem_mark else 1}"
    except Exception as error:
        answer = str(error)
    sys.stdout.buffer.write(msgspec.json.encode(answer))


if __name__ == "__main__":
    main()
