"""One of the harness's models, with what sets its kind apart from the others."""

import asyncio
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from typing import Any

import aiohttp
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM, CacheHook, CachingLM
from lm_eval.models.api_models import TemplateAPI

from lm_eval_longguide.errors import ModelError, RejectedError
from lm_eval_longguide.harness import internals
from lm_eval_longguide.harness.endings import watch_endings
from lm_eval_longguide.harness.identity import identify
from lm_eval_longguide.harness.redaction import hide_keys_of
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.model import WAVES

API_DEFAULT_WINDOW = 2047
AUTOMATIC_CHUNK = 256

_ADVICE = {
    400: "A content filter may have stopped a prompt. If it was too long for the model, give the "
    "window as max_length in --model_args.",
    401: "Check the API key.",
    403: "Check the API key and what it may use.",
    404: "Check base_url and the model's name.",
    429: "Lower num_concurrent or raise max_retries in --model_args.",
}


class Backend:
    def __init__(self, evaluation: internals.Evaluation) -> None:
        lm = self.cached_lm = evaluation.lm
        # The harness's cache ignores which model answered, and would merge our draws.
        self.lm = lm.lm if isinstance(lm, CachingLM) else lm
        self.is_api = isinstance(self.lm, TemplateAPI)
        self.is_seq2seq = getattr(self.lm, "backend", None) == "seq2seq"
        self.rank: int = self.lm.rank
        self.world_size: int = self.lm.world_size
        self.has_tokenizer = self._has_tokenizer()
        self.window = self._window(evaluation.model_args or {})
        self.identity = identify(evaluation, self.lm, self.is_kind("HFLM", "VLLM", "SGLangLM"))
        if self.is_api:
            watch_endings(self.lm)
            try:
                hide_keys_of(self.lm)
            except ValueError as error:  # The backend finds no key.
                raise ModelError(str(error)) from None

    def is_kind(self, *class_names: str) -> bool:
        """By name, since importing a backend's class may import torch or vLLM."""
        return any(kind.__name__ in class_names for kind in type(self.lm).__mro__)

    @property
    def is_chat_api(self) -> bool:
        return self.is_kind("LocalChatCompletion", "AnthropicChat")

    @property
    def has_chat_template(self) -> bool:
        if self.is_api and not self.lm.tokenized_requests:
            return self.is_chat_api
        if hasattr(self.lm, "tokenizer"):
            return bool(getattr(self.lm.tokenizer, "chat_template", None))
        return type(self.lm).apply_chat_template is not LM.apply_chat_template

    @property
    def chunk_size(self) -> int:
        if self.is_api:
            return WAVES * internals.requests_in_flight(self.lm)
        batch = str(getattr(self.lm, "batch_size", 1))
        return self.world_size * (WAVES * int(batch) if batch.isdigit() else AUTOMATIC_CHUNK)

    def count_tokens(self, text: str) -> int:
        return len(self.lm.tok_encode(text))

    def temperature_used(self, gen_kwargs: dict[str, Any]) -> float | None:
        if self.is_api:
            return internals.api_temperature(self.lm, gen_kwargs)
        return 0.0 if self.is_kind("GGUFLM") else float(gen_kwargs["temperature"])

    def generate(self, calls: Sequence[tuple[Any, dict[str, Any]]], seed: int) -> list[str | None]:
        """Divide the calls among the ranks, and give every rank all replies."""
        mine = list(calls[self.rank :: self.world_size])
        # Ranks that hold shards of one model must all take the same number of steps.
        padding = [calls[0]] * (-(-len(calls) // self.world_size) - len(mine))
        given = calls[0][1].get("seed")
        # A seed in --gen_kwargs overrides the backend's, and would make three draws one.
        extra = {"seed": (given or 0) + seed} if given is not None or self.is_kind("VLLM") else {}
        instances = [
            Instance("generate_until", {}, (prompt, deepcopy(gen_kwargs) | extra), 0)
            for prompt, gen_kwargs in mine + padding
        ]
        seeded = internals.api_seed(self.lm, seed) if self.is_api else _torch_seed(seed, calls)
        with seeded, self._outside_cache(), self.clear_errors():
            replies = self.lm.generate_until(instances)
        if len(replies) != len(instances):
            raise ModelError(
                f"The backend gave {len(replies)} replies to {len(instances)} prompts."
            )
        shards = self.from_all_ranks(replies)
        return [shards[i % self.world_size][i // self.world_size] for i in range(len(calls))]

    def from_all_ranks[Value](self, value: Value) -> list[Value]:
        if self.world_size == 1:
            return [value]
        gathered = [self.lm.gather_object(value, dst=rank) for rank in range(self.world_size)]
        return list(gathered[self.rank])

    @contextmanager
    def clear_errors(self) -> Iterator[None]:
        """Name the cause of an API's failure, without its request, whose headers hold the key."""
        try:
            yield
        except Exception as error:
            status = _http_status(error)
            if not self.is_api or not (status or _is_network_error(error)):
                raise
            problem = (
                f"answered HTTP {status}" if status else f"gave no answer ({type(error).__name__})"
            )
            advice = _ADVICE.get(status or 0, "Check that it is up, base_url, and timeout.")
            raise (RejectedError if status == 400 else ModelError)(
                f"The model's server {problem}, also after the backend's retries. {advice}"
            ) from None

    @contextmanager
    def _outside_cache(self) -> Iterator[None]:
        # The inner model writes to the harness's cache through this hook.
        hook = getattr(self.lm, "cache_hook", None)
        if self.lm is not self.cached_lm:
            self.lm.set_cache_hook(CacheHook(None))
        try:
            yield
        finally:
            if self.lm is not self.cached_lm:
                self.lm.set_cache_hook(hook)

    def _has_tokenizer(self) -> bool:
        if self.is_api:
            # Chat APIs have a `tok_encode` that returns its argument.
            return self.lm.tokenizer_backend is not None and not self.is_chat_api
        return hasattr(self.lm, "tok_encode")

    def _window(self, model_args: Mapping[str, Any]) -> int | None:
        """The window, where the harness would cut to it or the user stated it."""
        window = getattr(self.lm, "max_length", None)
        if not isinstance(window, int):
            return None
        stated = "max_length" in model_args
        if self.is_api:
            cuts = self.lm.tokenized_requests and self.has_tokenizer
            return window if cuts or stated or window != API_DEFAULT_WINDOW else None
        return window if self.has_tokenizer or stated else None


@contextmanager
def _torch_seed(seed: int, calls: object) -> Iterator[None]:
    """Samples depend on the chunk alone, and leave the test rows' random state as it was."""
    torch = sys.modules.get("torch")
    in_use = [torch.cuda.current_device()] if torch and torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=in_use) if torch else nullcontext():
        if torch:
            torch.manual_seed(int(fingerprint([seed, calls])[:8], 16))
        yield


def _http_status(error: Exception) -> int | None:
    """As aiohttp, requests and litellm each give it."""
    response = getattr(error, "response", None)
    found = (getattr(error, "status", None), getattr(error, "status_code", None))
    statuses = (*found, getattr(response, "status_code", None))
    return next((status for status in statuses if isinstance(status, int)), None)


def _is_network_error(error: Exception) -> bool:
    return isinstance(error, OSError | asyncio.TimeoutError | aiohttp.ClientError)
