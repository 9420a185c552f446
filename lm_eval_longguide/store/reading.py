"""Reading a guideline file or a results file as JSON."""

import json
from pathlib import Path
from typing import Any

from lm_eval_longguide.core.errors import LongGuideError

MOST_BYTES = 256 * 2**20


def read_json(path: Path, fault: type[LongGuideError]) -> Any:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise fault(f"{path} is over the limit of {MOST_BYTES // 2**20} MB.")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise fault(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise fault(f"{path} is truncated, or is not Unicode text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise fault(f"{path} is truncated, or is not valid JSON: {error}") from None
