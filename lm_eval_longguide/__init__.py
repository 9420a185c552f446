"""LongGuide for lm-evaluation-harness.

Every Python start imports this module through the discovery hook, so it imports nothing itself:
the API's names are fetched when they are first used.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lm_eval_longguide.api import build_messages, build_prompt, learn, load, save
    from lm_eval_longguide.errors import LongGuideError
    from lm_eval_longguide.guidelines import Guideline

__all__ = ["Guideline", "LongGuideError", "build_messages", "build_prompt", "learn", "load", "save"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(".errors" if name == "LongGuideError" else ".api", __name__), name)
