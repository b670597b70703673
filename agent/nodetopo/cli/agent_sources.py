"""The agent's flags that say where to read, and the readers that they stand for."""

import argparse
import logging
import os
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from nodetopo.cli import flags
from nodetopo.files import read_file
from nodetopo.kube.client import Client
from nodetopo.kube.credentials import SERVICE_ACCOUNT, Credentials, client_context, host_port, read_token
from nodetopo.model.base.errors import InputError, quoted
from nodetopo.node.settings import NodeSources
from nodetopo.node.sources.kubelet_config import ConfigReader
from nodetopo.node.sources.kubelet_http import KubeletHttp, read_authorities
from nodetopo.node.sources.sysfs import read_hardware, read_pci_zone

log = logging.getLogger(__name__)

_NFD_CONFIG = Path("/etc/kubernetes/node-feature-discovery/nfd-topology-updater.conf")
_TOKEN = SERVICE_ACCOUNT / "token"
_KUBELET_PORT = 10250
_LARGEST_FILE = 1 << 20


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the kubelet and the machine")
    add = group.add_argument
    add(
        "--kubelet-state-dir",
        default=_mounted_or("/host-var/lib/kubelet", "/var/lib/kubelet"),
        metavar="DIR",
        help="the checkpoints' directory, or empty for none (default: /host-var/lib/kubelet or /var/lib/kubelet)",
    )
    add(
        "--device-plugins-dir",
        type=Path,
        metavar="DIR",
        help="the device plugins' directory (default: device-plugins in the state directory)",
    )
    add(
        "--podresources-socket",
        metavar="PATH",
        help="the socket (default: pod-resources/kubelet.sock in the state directory)",
    )
    add(
        "--sysfs",
        type=Path,
        default=_mounted_or("/host-sys", "/sys"),
        metavar="DIR",
        help="where sysfs is mounted (default: /host-sys or /sys)",
    )
    add(
        "--kubelet-config-uri",
        metavar="URI",
        help="its configuration, at https:// or file:// (default: https://NODE_ADDRESS:10250/configz)",
    )
    add("--kubelet-config-dir", type=Path, metavar="DIR", help="the drop-ins of a file:// URI (default: FILE.d)")
    add(
        "--api-auth-token-file",
        type=Path,
        metavar="FILE",
        help="the token for the kubelet (default: the service account's)",
    )
    add(
        "--kubelet-ca-file",
        type=Path,
        metavar="FILE",
        help="the kubelet's CA (default: the cluster's CA, then the kubelet's own certificate in pki/)",
    )
    add(
        "--kubelet-ca-configmap",
        type=flags.namespaced_name,
        metavar="NAMESPACE/NAME",
        help="a ConfigMap with further CAs that sign kubelets' certificates, as on OpenShift",
    )
    flags.add_switch(group, "--kubelet-insecure-tls", "do not verify the kubelet's certificate")


def sources(args: argparse.Namespace, client: Client | None) -> NodeSources:
    state_dir = Path(args.kubelet_state_dir) if args.kubelet_state_dir else None
    named = args.podresources_socket or (state_dir or Path("/var/lib/kubelet")) / "pod-resources/kubelet.sock"
    socket = Path(str(named).removeprefix("unix://")).absolute()
    address = os.environ.get("NODE_ADDRESS", "").strip("[]")
    kubelet_url = address and f"https://{host_port(address, _KUBELET_PORT)}"
    uri = args.kubelet_config_uri or (kubelet_url and f"{kubelet_url}/configz")
    if not uri:
        raise InputError("the kubelet's configuration is out of reach: set NODE_ADDRESS or pass --kubelet-config-uri")
    scheme, host, path = _split(uri)
    kubelet = _kubelet(args, client, state_dir)
    if scheme == "https":
        kubelet_url = f"https://{host}"
        config = ConfigReader(kubelet, uri, state_dir and state_dir / "config.yaml", args.kubelet_config_dir, socket)
    else:
        config = ConfigReader(kubelet, "", Path(unquote(host + path)), args.kubelet_config_dir, socket)
        if not kubelet_url and args.usage_interval and not args.oneshot:
            log.warning("no usage is read, as the kubelet's address is unknown: set NODE_ADDRESS")
    return NodeSources(
        socket=socket,
        state_dir=state_dir,
        hardware=partial(read_hardware, args.sysfs),
        policies=config.read,
        summary=partial(kubelet.get, f"{kubelet_url}/stats/summary", timeout=15) if kubelet_url else None,
        config_warnings=config.warnings,
        pci_zone=partial(read_pci_zone, args.sysfs),
        device_plugins_dir=args.device_plugins_dir,
    )


def excluded(args: argparse.Namespace) -> frozenset[str]:
    if not (args.config or (args.config is None and _NFD_CONFIG.exists())):
        return frozenset()
    from nodetopo.node.sources.exclude_list import excluded_resources

    path = Path(args.config or _NFD_CONFIG)
    return excluded_resources(read_file(path, _LARGEST_FILE), str(path), args.node_name)


def _mounted_or(nfd_mount: str, usual: str) -> str:
    return nfd_mount if Path(nfd_mount).is_dir() else usual


def _split(uri: str) -> tuple[str, str, str]:
    try:
        parts = urlsplit(uri)
        if (parts.scheme == "https" and parts.hostname and parts.port != 0) or (parts.scheme == "file" and parts.path):
            return parts.scheme, parts.netloc, parts.path
    except ValueError:
        pass
    raise InputError(f"--kubelet-config-uri: {quoted(uri, 200)} is neither https://HOST:PORT/configz nor file:///PATH")


def _kubelet(args: argparse.Namespace, client: Client | None, state_dir: Path | None) -> KubeletHttp:
    def credentials() -> Credentials:
        return client.credentials if client else Credentials("")

    def authorization() -> str:
        token_file = args.api_auth_token_file or (_TOKEN if _TOKEN.exists() else None)
        return read_token(token_file) if token_file else credentials().authorization

    if args.kubelet_insecure_tls:
        log.warning("the kubelet's certificate is not verified, as --kubelet-insecure-tls is set")
    named = args.kubelet_ca_file and read_file(args.kubelet_ca_file, _LARGEST_FILE).decode(errors="replace")
    if named == "":
        raise InputError(f"--kubelet-ca-file: {args.kubelet_ca_file} is empty")
    identity = "" if args.api_auth_token_file else credentials().client_identity
    context = client_context(named or credentials().authority, verify=not args.kubelet_insecure_tls, identity=identity)
    pki = state_dir / "pki" if state_dir and not named else None
    further = (
        partial(read_authorities, client, *args.kubelet_ca_configmap) if client and args.kubelet_ca_configmap else None
    )
    return KubeletHttp(context, authorization, pki, identity, further)
