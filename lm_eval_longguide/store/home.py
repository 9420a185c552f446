"""Where the store lives."""

import os
import secrets
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

HOME = "LONGGUIDE_HOME"


def store_home() -> Path:
    chosen = os.environ.get(HOME)
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("longguide")


def fresh_name() -> str:
    """A name that sorts by time and that no other process takes, so nothing is overwritten."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{secrets.token_hex(3)}"
