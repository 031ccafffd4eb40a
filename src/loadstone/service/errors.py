"""Refusals that have an HTTP status of their own."""

from loadstone.runtime.errors import LoadstoneError


class NotSignedInError(LoadstoneError):
    pass


class ForbiddenError(LoadstoneError):
    pass


class NotFoundError(LoadstoneError):
    """Also for what belongs to someone else, so that its existence does not show."""


class ConflictError(LoadstoneError):
    pass


class TooLargeError(LoadstoneError):
    pass


class ThrottledError(LoadstoneError):
    pass
