"""Stable fingerprints of JSON-like values."""

import hashlib
import inspect
import json


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_plain).encode()).hexdigest()


def _plain(value: object) -> str:
    return source_of(value) if inspect.isfunction(value) else repr(value)


def source_of(value: object) -> str:
    """A user's function or object as text that is the same in every process."""
    try:
        code = inspect.getsource(value if inspect.isroutine(value) else type(value))
    except OSError, TypeError:
        code = getattr(value, "__qualname__", type(value).__qualname__)
    return code + ("" if inspect.isroutine(value) else repr(getattr(value, "__dict__", "")))
