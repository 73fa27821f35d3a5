"""Talking to the API server: requests, list-and-watch, caches and the Lease."""
