"""What the extender, the webhook and the reconciler know of routed Services, and how to undo our writes."""
