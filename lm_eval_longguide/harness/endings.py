"""Why an API's reply ended. The harness drops that, so we read it while the response is parsed."""

from typing import Any

from lm_eval.models.api_models import LMEVAL_MODEL_NONE_ANSWER_PLACEHOLDER

from lm_eval_longguide.model import FINISH_FLAWS, Flaw


class Ended(str):
    """A reply's text, which carries its ending through the harness."""

    flaw: Flaw | None = None
    null: bool = False

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        # The harness's cache must stay readable without this package.
        return str, (str(self),)


def watch_endings(api_lm: Any) -> None:
    """Make this backend object return `Ended` texts, one for each response."""
    parse = api_lm.parse_generations
    if getattr(parse, "watches_endings", False):
        return

    def parse_and_mark(outputs: Any, **options: Any) -> list[str]:
        marked: list[str] = []
        for response in outputs if isinstance(outputs, list) else [outputs]:
            response, flaws = _inspect(response)
            for index, text in enumerate(parse(outputs=response, **options) or [None]):
                ended = Ended(LMEVAL_MODEL_NONE_ANSWER_PLACEHOLDER if text is None else text)
                ended.flaw, ended.null = flaws.get(index), text is None
                marked.append(ended)
        return marked

    parse_and_mark.watches_endings = True  # type: ignore[attr-defined]
    api_lm.parse_generations = parse_and_mark


def _inspect(response: Any) -> tuple[Any, dict[int, Flaw | None]]:
    """The response as the harness can parse it, and the flaw of each reply in it."""
    if not isinstance(response, dict):
        return response, {}
    if isinstance(response.get("content"), list):
        # The harness takes each of Anthropic's blocks for a reply, and fails on thinking blocks.
        text = "".join(block["text"] for block in response["content"] if "text" in block)
        return {**response, "content": [{"text": text}]}, {
            0: FINISH_FLAWS.get(response.get("stop_reason"))
        }
    return response, {
        choice.get("index", 0): "refused"
        if (choice.get("message") or {}).get("refusal")
        else FINISH_FLAWS.get(choice.get("finish_reason"))
        for choice in response.get("choices") or []
    }
