"""`snugpack doctor`."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from snugpack.cli import options
from snugpack.cli.output import emit, progress
from snugpack.core.errors import at

_MARKS = {"passed": "ok", "finding": "FINDING", "unchecked": "not checked"}


def _url(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    try:
        if text is None or ((url := urlsplit(text)).scheme == "https" and url.hostname and url.port != 0):
            return text
    except ValueError:
        pass
    raise click.BadParameter(f"{text!r} is not a URL such as https://127.0.0.1:8443")


def _namespace(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"[a-z0-9][-a-z0-9]{0,62}", text):
        raise click.BadParameter(f"{text!r} is not the name of a namespace")
    return text


def _cert_dir(context: click.Context, option: click.Parameter, directory: Path | None) -> Path | None:
    if directory:
        with at(str(directory / "ca.crt")):
            (directory / "ca.crt").read_bytes()
    return directory


@click.command("doctor")
@click.option(
    "--namespace",
    "-n",
    metavar="NAME",
    callback=_namespace,
    help="Where snugpack's Lease lives.  [default: the chart's, else default]",
)
@click.option(
    "--url", metavar="URL", callback=_url, help="A server outside the chart.  [default: the webhooks']"
)
@click.option(
    "--cert-dir",
    type=click.Path(path_type=Path),
    metavar="DIR",
    callback=_cert_dir,
    help="That server's ca.crt and client.crt.",
)
@click.option("--user", metavar="NAME", help="Whom that server runs as.")
@click.option("--group", "groups", multiple=True, metavar="NAME", help="One of that user's groups.")
@click.option(
    "--scheduler-name",
    default="default-scheduler",
    show_default=True,
    metavar="NAME",
    help="The profile that should call that server.",
)
@click.option("--strict", is_flag=True, help="Also exit 1 when a check could not be made.")
@options.cluster
@options.output
def command(strict: bool, kubeconfig: str | None, context: str | None, output: str, **hints: Any) -> None:
    """Check a live install, and give the fix for each finding.

    Stores nothing in the cluster. Exits 1 on a finding.

    \b
    Examples:
      snugpack doctor
      snugpack doctor --cert-dir certs --user snugpack    for an install made with `render`
    """
    import asyncio

    from snugpack.doctor.checks import examine
    from snugpack.doctor.install import Hints
    from snugpack.webhook.cluster.api import connect
    from snugpack.webhook.cluster.credentials import Access

    async def run() -> list[dict[str, str]]:
        async with connect(Access(kubeconfig, context)) as api:
            return [
                {"check": name, **result._asdict()} for name, result in await examine(api, Hints(**hints))
            ]

    if hints["groups"] and not hints["user"]:
        raise click.UsageError("--group needs --user")
    with progress("Checking"):
        results = asyncio.run(run())
    counts = Counter(result["status"] for result in results)
    data = {"passed": counts["passed"], "findings": counts["finding"], "unchecked": counts["unchecked"]}
    emit(output, {**data, "results": results}, lambda: _lines(results, counts))
    if counts["finding"] or (strict and counts["unchecked"]):
        click.get_current_context().exit(1)


def _lines(results: list[dict[str, str]], counts: Counter[str]) -> Iterator[str]:
    for result in results:
        yield f"{_MARKS[result['status']]:<12} {result['check']:<13} {result['message']}"
        if result["fix"]:
            yield f"{'':<26} -> {result['fix']}"
    yield ""
    findings = f"{counts['finding']} finding{'' if counts['finding'] == 1 else 's'}"
    yield f"{counts['passed']} passed, {findings}, {counts['unchecked']} not checked."
