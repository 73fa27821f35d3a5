"""Everything that runs inside a cluster."""
