"""The one error that means "the input is wrong", as opposed to a fault of ours."""


class InputError(ValueError):
    """Bad input. The message names the place and the cause, and is shown to the user as it is."""
