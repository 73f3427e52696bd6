"""The errors that users are meant to see."""


class InputError(ValueError):
    """Bad data, formula or settings. The message gives the cause and the fix."""


class DeliveryError(Exception):
    """Names each recipient who did not get a message, and why. The others did get it."""
