"""A module for each command, exporting it as `command`.

`--help` imports them all, so each imports what is slow to load inside its function.
"""
