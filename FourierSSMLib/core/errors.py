"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something the user gave cannot be used. Each line of the message names a file or option and the cause."""
