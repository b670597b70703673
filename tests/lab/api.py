"""An administrator's client of the API server, on plain dicts."""

import json
from pathlib import Path

import requests

from tests.lab.waiting import until

TOPOLOGIES = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"


def group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


class Api:
    """A refused request raises requests.HTTPError, with the server's message."""

    def __init__(self, url: str, cert: Path, token: str) -> None:
        self.url = url
        self.http = requests.Session()
        self.http.trust_env, self.http.verify = False, str(cert)
        self.http.headers["Authorization"] = f"Bearer {token}"

    def request(self, method: str, path: str, body: object = None, headers: dict[str, str] | None = None) -> dict:
        # Compact, as the API server compares a claim's opaque parameters byte for byte when it is patched.
        data = None if body is None else json.dumps(body, separators=(",", ":"))
        headers = {"Content-Type": "application/json", **(headers or {})}
        reply = self.http.request(method, self.url + path, data=data, headers=headers, timeout=60)
        if not reply.ok:
            raise requests.HTTPError(f"{method} {path}: {reply.status_code} {reply.text}", response=reply)
        return reply.json()

    def unless_absent(self, method: str, path: str, body: object = None, headers: dict | None = None) -> dict | None:
        try:
            return self.request(method, path, body, headers)
        except requests.HTTPError as error:
            if error.response.status_code == requests.codes.not_found:
                return None
            raise

    def get(self, path: str) -> dict:
        return self.request("GET", path)

    def find(self, path: str) -> dict | None:
        return self.unless_absent("GET", path)

    def create(self, path: str, body: dict) -> dict:
        return self.request("POST", path, body)

    def patch(self, path: str, body: dict | list) -> dict:
        """A merge patch, or a JSON patch if `body` is a list."""
        style = "json" if isinstance(body, list) else "merge"
        return self.request("PATCH", path, body, {"Content-Type": f"application/{style}-patch+json"})

    def delete(self, path: str, *, force: bool = False) -> None:
        """Delete an object or a collection, if it exists. With `force`, a pod goes without waiting for its kubelet."""
        self.unless_absent(
            "DELETE", path, {"propagationPolicy": "Background", "gracePeriodSeconds": 0 if force else None}
        )

    def add(self, manifest: dict) -> dict:
        """Create an object of any kind, in its own namespace or else in "default"."""
        return self.create(self._collection(manifest), manifest)

    def path_of(self, manifest: dict) -> str:
        return f"{self._collection(manifest)}/{manifest['metadata']['name']}"

    def delete_pod(self, name: str, namespace: str = "default") -> None:
        """Delete a pod, and wait until it has gone."""
        path = f"/api/v1/namespaces/{namespace}/pods/{name}"
        self.delete(path)
        until(lambda: self.find(path) is None, f"pod {name} to go")

    def topology(self, node_name: str) -> dict | None:
        """A node's NodeResourceTopology object."""
        return self.find(f"{TOPOLOGIES}/{node_name}")

    def service_account_token(self, namespace: str, name: str) -> str:
        """A token of an existing service account, whose user is system:serviceaccount:NAMESPACE:NAME."""
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return self.create(path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def _collection(self, manifest: dict) -> str:
        base = group_path(manifest["apiVersion"])
        resource = {r["kind"]: r for r in self.get(base)["resources"] if "/" not in r["name"]}[manifest["kind"]]
        if resource["namespaced"]:
            base += f"/namespaces/{manifest['metadata'].get('namespace', 'default')}"
        return f"{base}/{resource['name']}"
