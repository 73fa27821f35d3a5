"""Checks of a live install, a module for each. None of them stores anything in the cluster."""
