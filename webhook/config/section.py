"""What every section of the config file has in common."""

import msgspec


class Section(msgspec.Struct, rename="camel", frozen=True, forbid_unknown_fields=True):
    """Check values in `__post_init__`, raising `InputError("key: what is wrong")`.

    The section's own place in the file is added to the message.
    """
