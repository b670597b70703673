"""The page through a real API server's service proxy, which adds a prefix, rewrites HTML and drops Authorization."""

from playwright.sync_api import expect

from tests.aggregator import process
from tests.cluster.objects import node
from tests.lab.processes import free_port
from tests.lab.waiting import until


def test_it_signs_in_and_works_through_the_service_proxy(lab, page):
    lab.add(node("n0"))
    port = free_port()
    flags = [f"--port={port}", f"--bind-address={lab.ip}", "--auth=kubernetes", "--usage-source=none"]
    flags += [f"--tls-cert-file={lab.cert}", f"--tls-private-key-file={lab.key}"]
    aggregator = process.start(lab, *flags, wait=False)
    proxy = f"{lab.url}/api/v1/namespaces/default/services/https:web:http/proxy"
    _add_service(lab, port)
    aggregator.until(lambda: lab.http.get(f"{proxy}/readyz").ok, "the aggregator behind the proxy")

    page.set_extra_http_headers({"Authorization": "Bearer admin"})  # as `kubectl proxy` adds it
    page.goto(proxy)
    token, refusal = page.get_by_label("Token", exact=True), page.locator("#token-refusal")
    expect(token).to_be_focused()
    expect(refusal).to_be_empty()
    for wrong, message in [
        ("“quoted”", "only ASCII"),
        ("wrong", "the token is not valid"),
        (lab.service_account_token("default", "default"), "may not get the non-resource URL /nodetopo"),
    ]:
        token.fill(wrong)
        token.press("Enter")
        expect(refusal).to_contain_text(message)
    user = lab.new_user()
    token.fill(f" Bearer {user} ")
    token.press("Enter")

    expect(page.locator("#node h2")).to_have_text("n0")
    expect(token).to_be_hidden()
    expect(page.locator("#map")).to_have_css("display", "grid")
    page.get_by_role("button", name="Example").click()
    expect(page.locator("#fit-answer")).to_contain_text("default/example")
    assert page.evaluate("[localStorage.length, sessionStorage.length, document.cookie]") == [0, 0, ""]
    assert user not in page.url + token.input_value()

    aggregator.stop()
    until(lambda: not lab.http.get(f"{proxy}/readyz").ok, "the proxy to fail")
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#alarm")).to_contain_text("The aggregator cannot be reached")


def _add_service(lab, port):
    """The proxy follows only an endpoint that is a pod's."""
    web = {"apiVersion": "v1", "metadata": {"name": "web", "namespace": "default"}}
    ports = [{"name": "http", "port": port}]
    lab.add(web | {"kind": "Pod", "spec": {"nodeName": "n0", "containers": [{"name": "web", "image": "web"}]}})
    lab.patch("/api/v1/namespaces/default/pods/web/status", {"status": {"podIP": lab.ip, "podIPs": [{"ip": lab.ip}]}})
    lab.add(web | {"kind": "Service", "spec": {"ports": ports}})
    address = {"ip": lab.ip, "targetRef": {"kind": "Pod", **web["metadata"]}}
    lab.add(web | {"kind": "Endpoints", "subsets": [{"addresses": [address], "ports": ports}]})
