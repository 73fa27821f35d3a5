"""The `pools` section of the config."""

from snugpack.webhook.config.section import Section


class PoolSettings(Section, frozen=True):
    label: str | None = None
