"""The sidecar: everything that writes to the cluster, run by the holder of a Lease."""
