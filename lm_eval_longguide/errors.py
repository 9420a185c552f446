"""The errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError


class LongGuideError(Exception):
    """A fault whose message names the cause."""


class SettingsError(LongGuideError):
    """A setting is unknown, has a bad value, or contradicts another."""


class DataError(LongGuideError):
    """Rows cannot be fetched, verified or read."""


class GuidelineError(LongGuideError):
    """A guideline cannot be loaded or learned."""


class ModelError(LongGuideError):
    """The model cannot be reached or gives nothing to work with."""


class RejectedError(ModelError):
    """The server refuses a prompt, which says nothing of the next."""


class WindowError(LongGuideError):
    """A prompt cannot be made to fit the context window."""


class BudgetError(LongGuideError):
    """Learning would need more calls than the user allows."""


class StoreError(LongGuideError):
    """There is nowhere to keep what is about to be paid for."""


def nearest(name: str, valid: Iterable[str]) -> str:
    return get_close_matches(name[:200].lower(), list(valid), n=1, cutoff=0)[0]


def first_problem(error: ValidationError) -> str:
    """One line from pydantic's report, without the rejected value, which may be long."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
