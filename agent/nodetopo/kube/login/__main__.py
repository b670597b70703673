"""The child that reads a kubeconfig for `light`. It prints Credentials, null or an error's text, as JSON."""

import sys

import msgspec

from nodetopo.kube.login.choice import LoginChoice
from nodetopo.kube.login.kubeconfig import from_kubeconfigs
from nodetopo.model.base.errors import InputError

try:
    answer: object = from_kubeconfigs(msgspec.json.decode(sys.argv[1], type=LoginChoice))
except InputError as error:
    answer = str(error)
sys.stdout.buffer.write(msgspec.json.encode(answer))
