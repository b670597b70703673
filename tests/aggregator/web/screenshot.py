"""Retakes docs/web.png from the demo: `python -m tests.aggregator.web.screenshot`. The page prefers the font Inter."""

from nodetopo.simulate.demo.workloads import FRAGMENTED_NODE
from tests.aggregator.web import chromium
from tests.lab.cluster import ROOT

WIDTH = 1440


def main():
    with chromium.launch() as browser, chromium.run_demo() as url:
        page = browser.new_page(viewport={"width": WIDTH, "height": 1200}, device_scale_factor=1.2)
        page.goto(f"{url}/?node={FRAGMENTED_NODE}", wait_until="networkidle")
        page.wait_for_selector(".cores")
        height = page.locator("#fit").bounding_box()["y"] - 1
        page.screenshot(path=ROOT / "docs/web.png", clip={"x": 0, "y": 0, "width": WIDTH, "height": height})


if __name__ == "__main__":
    main()
