"""`snugpack demo`: each act shows one job on a local control plane."""
