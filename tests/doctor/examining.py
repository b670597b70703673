"""`doctor`, run until it finds what a test has brought about."""

from tests.cli.running import run
from tests.lab.waiting import until


class Doctor:
    def __init__(self, kubeconfig, *flags):
        self.words = ("doctor", "--kubeconfig", kubeconfig, *flags)

    def examine(self, *flags):
        """Findings by reason. `self.skipped` has why each incomplete check is so."""
        result = run(*self.words, "-o", "json", *flags)
        assert result.out, result.err
        diagnosis = result.json()
        assert result.status == (0 if diagnosis["healthy"] else 1)
        self.healthy = diagnosis["healthy"]
        self.skipped = {check["name"]: check["incomplete"] for check in diagnosis["items"] if check["incomplete"]}
        found = {}
        for finding in (each for check in diagnosis["items"] for each in check["findings"]):
            assert finding["remedy"]
            found.setdefault(finding["reason"], []).append(finding)
        return found

    def finds(self, reason, saying=""):
        def look():
            return next((each for each in self.examine().get(reason, ()) if saying in str(each)), None)

        return until(look, f"{reason} saying {saying!r}", seconds=30)

    def finds_only(self, *reasons):
        until(lambda: self.examine().keys() == set(reasons), f"only {reasons}", seconds=30)
