"""The reply in a response of OpenAI's two APIs or Anthropic's, or of a server that copies one."""

from typing import Any, NamedTuple

from lm_eval_longguide.core.model import Flaw
from lm_eval_longguide.models.failures import CallError, error_in

_ENDINGS: dict[str, Flaw] = {
    # OpenAI's finish_reason
    "length": "cut_off",
    "content_filter": "refused",
    # Anthropic's stop_reason
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refused",
}
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")
# Anthropic counts what it read from its cache, or wrote there, apart from the other tokens.
_TOKENS_IN = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Written(NamedTuple):
    text: str | None
    flaw: Flaw | None = None
    usage: tuple[int, int] | None = None
    reason: str = ""


def read_response(body: Any) -> Written:
    """Raises if it holds no reply, whatever its HTTP status was."""
    if not isinstance(body, dict) or body.get("error"):
        raise error_in(200, body, {})
    choices = body.get("choices")
    if isinstance(choices, list) and choices and isinstance(choices[0], dict):
        choice, ending = choices[0], choices[0].get("finish_reason")
    elif isinstance(body.get("content"), list):
        choice, ending = {"message": body}, body.get("stop_reason")
    else:
        raise CallError(200, "a response with no choices")
    # litellm calls an ending that it does not know "stop".
    native = choice.get("provider_specific_fields")
    native = native.get("native_finish_reason") if isinstance(native, dict) else None
    broken = next((own for own in (ending, native) if own in _BROKEN_OFF), None)
    if choice.get("error") or broken:
        raise error_in(200, choice.get("error") or f"the reply broke off ({broken})", {})
    message = choice["message"] if isinstance(choice.get("message"), dict) else {}
    usage, flaw = _usage(body.get("usage")), _ENDINGS.get(str(ending))
    content = message.get("content", choice.get("text"))
    if refusal := message.get("refusal") or _text(content, "refusal") or flaw == "refused":
        return Written(
            "", "refused", usage, refusal if isinstance(refusal, str) else f"it ended with {ending}"
        )
    text = content if isinstance(content, str) else _text(content, "text")
    # A model that means to say nothing still writes its end mark, and says that it stopped.
    if not text and not flaw and (ending is None or (usage and not usage[1])):
        text = None
    return Written(text, flaw, usage)


def _text(parts: Any, kind: str) -> str | None:
    if not isinstance(parts, list):
        return None
    kinds = (kind, f"output_{kind}")
    return "".join(
        part[kind]
        for part in ({"text": part} if isinstance(part, str) else part for part in parts)
        if isinstance(part, dict) and part.get("type", kind) in kinds and not part.get("thought")
        if isinstance(part.get(kind), str)
    )


def _usage(usage: Any) -> tuple[int, int] | None:
    counts = usage if isinstance(usage, dict) else {}
    counts = {name: count for name, count in counts.items() if isinstance(count, int)}
    read = counts.get("prompt_tokens") or sum(counts.get(name, 0) for name in _TOKENS_IN)
    written = counts.get("completion_tokens") or counts.get("output_tokens", 0)
    # Some leave the thinking out of the completion's count, and bill it all the same.
    return (read, max(written, counts.get("total_tokens", 0) - read)) if read else None
