"""Printing for people."""

import sys


def say(text: str, end: str = "\n") -> None:
    """A console that lacks a character should still show the rest."""
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "replace").decode(encoding) + end)
