"""A model's answer, apart from its thinking."""

import regex

from lm_eval_longguide.core.model import Flaw, Reply

_NAME = r"(?:\w{1,20}:)?(?:think(?:ing)?(?:_\w{1,60})?|thoughts?|reasoning)"
_OPENING = (
    rf"(?i:<\|?(?:(?:begin_of|start)_)?{_NAME}\|?>|\[{_NAME}\]|◁{_NAME}▷"
    r"|<\|channel\|?>(?:analysis|thought))"
)
_CLOSING = (
    rf"(?i:<\|?(?:/|end_of_|end_){_NAME}\|?>|\[/{_NAME}\]|◁/{_NAME}▷"
    r"|<channel\|>|<\|channel\|>final<\|message\|>)|assistantfinal"
)
# Decoded without its special tokens, the analysis channel runs straight into its first word.
_STARTS = regex.compile(rf"\s*(?:{_OPENING}|analysis\p{{Lu}})")
_OPENS, _CLOSES = regex.compile(_OPENING), regex.compile(_CLOSING)
_OPENS_AT_END = regex.compile(rf"{_OPENING}\s*\Z")
_AROUND_ANSWER = regex.compile(r"(?i)<\|(?:begin_of|start|end_of|end)_(?:solution|response)\|>")
_REFUSAL = regex.compile(
    r"(?:(?:I['’]m|I am) sorry|sorry|I apologi[sz]e|as an AI[\w ]{0,20})?[,.]? ?(?:but )?"
    r"I(?: can['’]t| cannot| won['’]t| must decline to|(?:['’]m| am) (?:unable|not able) to) "
    r"(?:assist|comply|fulfil|help with (?:that|this)|provide)",
    regex.IGNORECASE,
)


def opens_thinking(prompt: str) -> bool:
    """Some chat templates open the thinking themselves, so that only its end is in the reply."""
    return bool(_OPENS_AT_END.search(prompt[-200:]))


def read_reply(
    raw: str | None, flaw: Flaw | None = None, *, end_mark: str | None = None, opened: bool = False
) -> Reply:
    """Drop the thinking, and note what is odd.

    `flaw` is what the backend reported, `end_mark` ends the thinking by the backend's settings, and
    `opened` says that the prompt began it.
    """
    # A token cap can split an emoji, and half of one cannot be written to a file.
    written = (raw or "").encode(errors="replace").decode()
    answer = _after_thinking(written.rpartition(end_mark)[2] if end_mark else written)
    never_ended = (opened or end_mark) and flaw == "cut_off" and answer == written
    text = _AROUND_ANSWER.sub("", answer).strip()
    # "[Reasoning] The court held" can open an answer.
    is_heading = text.startswith("[") and not text.startswith("[THINK]") and flaw != "cut_off"
    if never_ended or (_STARTS.match(text) and not is_heading):
        text, flaw = "", "cut_off"
    elif flaw is None and not text:
        flaw = "null" if raw is None else "empty"
    elif flaw is None and _REFUSAL.match(text):
        flaw = "refused"
    return Reply(text, flaw, raw=None if written == text else written)


def _after_thinking(text: str) -> str:
    start = 0
    for closing in _CLOSES.finditer(text):
        opening = _OPENS.search(text, start, closing.start())
        # A <reasoning> element inside an answer is a part of it, as in XML that a task asks for.
        inside = opening and text[start : opening.start()].strip()
        if inside and "think" not in closing[0].lower():
            break
        start = closing.end()
    return text[start:]
