"""Errors meant for users: the command line prints their message without a stack trace."""


class AtomlinkError(Exception):
    """Work could not be finished, for a reason that the message explains."""

    exit_status = 1


class InputError(AtomlinkError):
    """A file, setting or argument is wrong. The message names the cause and the place."""

    exit_status = 2
