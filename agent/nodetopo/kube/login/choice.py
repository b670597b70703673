"""What the flags say about which cluster to talk to, and as whom."""

import argparse
import os
from pathlib import Path
from typing import Self

from nodetopo.kube.credentials import Impersonation, NoCredentialsError, in_pod
from nodetopo.model.base.errors import InputError
from nodetopo.model.base.value import Value


class LoginChoice(Value, frozen=True):
    kubeconfig: str = ""
    context: str = ""
    impersonation: Impersonation = Impersonation()  # each part that is given replaces the kubeconfig's
    kuberc: str = ""

    @classmethod
    def from_flags(cls, args: argparse.Namespace) -> Self:
        impersonation = Impersonation(args.as_user, args.as_uid, tuple(args.as_group))
        return cls(args.kubeconfig, args.context, impersonation, args.kuberc)

    def files(self) -> list[Path]:
        """The kubeconfigs that exist, in kubectl's order: the flag's, else KUBECONFIG's, else ~/.kube/config."""
        if self.kubeconfig and not Path(self.kubeconfig).exists():
            raise InputError(f"the kubeconfig {self.kubeconfig} does not exist")
        names = [self.kubeconfig] if self.kubeconfig else filter(None, _listed().split(os.pathsep))
        # Unlike Path's, this expanduser copes with a user who has no home.
        paths = (Path(os.path.expanduser(name)) for name in names)  # noqa: PTH111
        return [path for path in paths if os.path.exists(path)]  # noqa: PTH110 - and this with a closed directory

    def require_pod(self) -> None:
        """Raises NoCredentialsError unless a pod's service account can stand in for the missing kubeconfig."""
        if in_pod() and not self.context:
            return
        cause = "has no current-context" if self.files() else "does not exist"
        raise NoCredentialsError(
            f"no cluster to talk to: {self.kubeconfig or _listed()} {cause}; "
            f"{'pass --context' if self.files() else 'pass --kubeconfig or set KUBECONFIG'}"
        )


def _listed() -> str:
    return os.environ.get("KUBECONFIG") or "~/.kube/config"
