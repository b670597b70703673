"""An extender that decides nothing: what the protocol alone costs. Its arguments are a kubeconfig and a port."""

import asyncio
import sys

import msgspec
from aiohttp import web

from nodetopo.kube.api import PODS
from nodetopo.kube.login.loading import connect


class Offer(msgspec.Struct, rename="pascal"):
    node_names: list[str]


def main() -> None:
    api = connect(sys.argv[1])

    async def answer(request: web.Request) -> web.Response:
        body, verb = await request.read(), request.match_info["verb"]
        if verb == "bind":
            asked = msgspec.json.decode(body)
            binding = {"metadata": {"name": asked["PodName"]}, "target": {"kind": "Node", "name": asked["Node"]}}
            path = f"{PODS.path(asked['PodName'], asked['PodNamespace'])}/binding"
            await asyncio.to_thread(api.request, "POST", path, None, msgspec.json.encode(binding))
            reply = {}
        elif verb == "readyz":
            reply = {}
        else:
            offer = msgspec.json.decode(body, type=Offer)
            reply = offer if verb == "filter" else [{"Host": name, "Score": 0} for name in offer.node_names]
        return web.Response(body=msgspec.json.encode(reply), content_type="application/json")

    app = web.Application()
    app.router.add_route("*", "/{verb}", answer)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[2]), access_log=None)


if __name__ == "__main__":
    main()
