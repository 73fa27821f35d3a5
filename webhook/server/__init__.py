"""The aiohttp server around the extender and the webhooks: TLS, limits, health and metrics."""
