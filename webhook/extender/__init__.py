"""The scheduler extender: `/filter` and `/prioritize`."""
