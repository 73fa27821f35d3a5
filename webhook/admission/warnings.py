"""Warnings in the form that the API server passes on whole."""

from collections.abc import Sequence

_MAX_LENGTH = 256
_MAX_COUNT = 8  # Half of the 4,096 characters that all webhooks share.


def deliverable(warnings: Sequence[str]) -> list[str]:
    return [_shortened(f"snugpack: {warning}") for warning in warnings[:_MAX_COUNT]]


def _shortened(warning: str) -> str:
    return warning if len(warning) <= _MAX_LENGTH else warning[: _MAX_LENGTH - 3] + "..."
