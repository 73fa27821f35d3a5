"""Running `snugpack doctor` as a user does, until it says what a test expects."""

import asyncio
import json

from click.testing import CliRunner

from snugpack.cli.main import cli
from snugpack.local.objects import until


class Doctor:
    def __init__(self, kubeconfig, *flags):
        self._flags = [f"--kubeconfig={kubeconfig}", *map(str, flags)]

    async def run(self, *flags):
        """On a thread, because the API server's calls to the webhooks may pass through this event loop."""
        arguments = ["doctor", *self._flags, *flags]
        return await asyncio.to_thread(CliRunner().invoke, cli, arguments, catch_exceptions=False)

    async def results(self):
        done = await self.run("--output=json")
        report = json.loads(done.stdout)
        assert done.exit_code == (1 if report["findings"] else 0)
        assert all(bool(each["fix"]) == (each["status"] != "passed") for each in report["results"])
        return report["results"]

    async def says(self, status, check, words):
        """The first such result. Changes take a moment to reach the API server's caches."""

        def wanted(results):
            ours = (each for each in results if (each["status"], each["check"]) == (status, check))
            return next((each for each in ours if words in each["message"]), None)

        return await self._until(wanted)

    async def passes(self, *, but=()):
        """Wait until all checks pass, leaving aside those named."""
        await self._until(lambda results: all(r["status"] == "passed" or r["check"] in but for r in results))

    async def _until(self, condition):
        seen = []

        async def doctor_says_so():
            seen[:] = await self.results()
            return condition(seen)

        try:
            return await until(doctor_says_so)
        except TimeoutError:
            raise AssertionError("\n".join(map(str, seen))) from None
