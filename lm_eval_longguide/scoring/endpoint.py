"""An OpenAI-compatible endpoint that grades: concurrent, retried and journaled."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any
from urllib.parse import urlsplit

import openai
from tqdm import tqdm

from lm_eval_longguide.clients import complete, describe
from lm_eval_longguide.errors import ModelError
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.log import log
from lm_eval_longguide.model import Prompt, Reply, Turn
from lm_eval_longguide.store.home import store_home
from lm_eval_longguide.store.journal import Journal, read_journals

KEY = "LONGGUIDE_JUDGE_API_KEY"
CONNECTIONS = 16
RETRIES = 4
MOST_FAILURES = 16
"""After so many calls in a row have failed, retries and all, the endpoint is taken to be down."""
# Spelled out, or OPENAI_BASE_URL, set for the model under test, would get the judge's key.
_OPENAI = "https://api.openai.com/v1"
_SHARES_OPENAI_KEY = ("api.openai.com", "localhost", "127.0.0.1", "::1")


class Endpoint:
    def __init__(self, model: str, url: str | None, *, reuse: bool) -> None:
        self.model = model
        base_url = url.rstrip("/").removesuffix("/chat/completions") if url else _OPENAI
        self._client = openai.OpenAI(base_url=base_url, api_key=key_for(url), max_retries=RETRIES)
        folder = store_home() / "verdicts" / fingerprint([model, str(self._client.base_url)])[:24]
        self._journal = Journal(folder, read_journals(folder) if reuse else {})
        self._options: dict[str, Any] = {"temperature": 0, "max_tokens": 1024}
        self._checked = False
        self._failures = 0
        self.calls = 0

    def check(self) -> None:
        """One tiny call, so that a wrong key, name or address fails before anything costly."""
        if self._checked:
            return
        self._journal.check_writable()
        greeting = (Turn("user", "Reply with the word OK."),)
        try:
            try:
                self._send(greeting, retries=1)
            except openai.BadRequestError:
                self._options = {}  # OpenAI's reasoning models refuse both options.
                self._send(greeting, retries=1)
        except openai.APIError as error:
            raise ModelError(
                f"The judge {self.model} {describe(error)}. Check its name, its URL and {KEY}."
            ) from None
        self._checked = True

    def ask(self, prompts: Sequence[Prompt]) -> list[Reply | None]:
        """None where a call failed: raising would lose the answers that are being judged."""
        keys = [fingerprint(prompt) for prompt in prompts]
        missing = {k: p for k, p in zip(keys, prompts, strict=True) if not self._journal.get(k)}
        if missing:
            self.check()
            log.info("Asking the judge %s for %d replies", self.model, len(missing))
            pool = ThreadPoolExecutor(CONNECTIONS)
            try:
                pending = {pool.submit(self._try, prompt): key for key, prompt in missing.items()}
                for future in tqdm(as_completed(pending), total=len(pending), desc="Judging"):
                    if reply := future.result():
                        self.calls += 1
                        self._journal.add({pending[future]: reply})
            finally:
                pool.shutdown(cancel_futures=True)  # After Ctrl-C, pay for no more.
        return [self._journal.get(key) for key in keys]

    def _try(self, prompt: Prompt) -> Reply | None:
        if self._failures >= MOST_FAILURES:
            return None
        try:
            reply = self._send(prompt, RETRIES)
        except openai.APIError as error:
            log.warning("The judge %s.", describe(error))
            # A refusal of one prompt says nothing of the next.
            self._failures += not isinstance(error, openai.BadRequestError)
            return None
        self._failures = 0
        return reply

    def _send(self, prompt: Prompt, retries: int) -> Reply:
        client = self._client.with_options(max_retries=retries)
        return complete(client, self.model, prompt, self._options)


def key_for(url: str | None) -> str:
    """OPENAI_API_KEY may be another provider's secret, so no third party is sent it."""
    trusted = url is None or urlsplit(url).hostname in _SHARES_OPENAI_KEY
    shared = os.environ.get("OPENAI_API_KEY") if trusted else None
    return os.environ.get(KEY) or shared or "none"
