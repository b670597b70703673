"""Opening the page on an aggregator of the `serve` fixture, with a clock that the test advances."""

from tests.lab.waiting import until


def visit(page, served, query=""):
    page.clock.install()
    page.goto(f"{served.url}/{query}")


def refresh_until(page, locator, text):
    """Only time passes: the page has to refresh itself."""

    def shown():
        page.clock.fast_forward(3000)
        return any(text in each for each in locator.all_text_contents())

    until(shown, text, 20, every=0.1)


def names(page):
    return page.locator("#map .title")


def tile(page, name):
    return page.locator(f'#map > [data-key="{name}"]')
