"""The report as one HTML file. It reads the same without scripts, and its policy forbids any request."""

import base64
import hashlib
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from importlib.resources import files
from typing import TypeVar

import jinja2

from snugpack import __version__
from snugpack.report import services, words
from snugpack.report.model import UNDERUSED_BELOW, NodeRow, Report, ServiceRow

T = TypeVar("T")


def render_page(report: Report) -> str:
    template, style, script = (
        files(__package__).joinpath(f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(template).render(
        report=report,
        version=__version__,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        words=words,
        underused_below=UNDERUSED_BELOW,
        node_named={node.name: node for node in report.nodes},
        nodes_of=_grouped(sorted(report.nodes, key=_map_order), lambda node: node.pool),
        moves_from=_grouped(report.moves, lambda move: move.source),
        blocker_counts=Counter(each.kind for node in report.held for each in node.blockers).most_common(),
        routings=(services.TODAY, *services.ALGORITHMS),
        overall={name: (routing, over) for name, routing, over in services.overall(report.services)},
        turn_on=services.TURN_ON,
        bars=_bars,
        tooltip=lambda node: "\n".join(_facts(node)),
        label_command=_label_command,
    )


def _grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _map_order(node: NodeRow) -> tuple[bool, float]:
    return node.emptied, -max(
        (node.requested[name] / size for name, size in node.allocatable.items()), default=0
    )


def _bars(node: NodeRow) -> Iterator[tuple[str, int, int]]:
    """For each resource: its CSS classes, and the percentage requested now and after the moves."""
    stranded = {each.resource for each in node.stranded}
    for name, size in node.allocatable.items():
        classes = (name if name in ("cpu", "memory") else "gpu") + " stranded" * (name in stranded)
        now, after = (
            min(round(100 * used[name] / size), 100) for used in (node.requested, node.requested_after)
        )
        yield classes, now, after


def _facts(node: NodeRow) -> Iterator[str]:
    price = f"{words.monthly(node.price_per_hour)} a month" if node.price_per_hour else ""
    yield node.name
    yield " · ".join(filter(None, (node.instance_type, node.zone, words.counted(node.pods, "pod"), price)))
    yield " · ".join(
        f"{words.resource_name(name)} {words.amount(name, node.requested[name])}"
        f" of {words.amount(name, size)}"
        for name, size in node.allocatable.items()
    )
    for each in node.stranded:
        what = f"{words.amount(each.resource, each.amount)} {words.resource_name(each.resource)}"
        yield f"Stranded: {what}, for want of {words.resource_name(each.by)}; {each.pod} takes most."
    if node.emptied:
        yield "Can be emptied."
    for blocker in node.blockers:
        yield f"Stays for {blocker.pod}: {blocker.reason}." if blocker.pod else f"Stays: {blocker.reason}."


def _label_command(service: ServiceRow) -> str:
    namespace, _, name = service.name.partition("/")
    return shlex.join(
        ["kubectl", "label", f"--namespace={namespace}", f"service/{name}", service.label or ""]
    )
