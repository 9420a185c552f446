"""The test answers of a run: asked once where arms share a prompt, and checked as a whole."""

from collections.abc import Sequence
from typing import Any

from lm_eval_longguide.errors import ModelError
from lm_eval_longguide.harness.backend import Backend
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.learning.calls import ALL_EMPTY


class SharedAnswers:
    """The harness sends a request `repeats` times, so one with no repeats costs nothing."""

    def __init__(self, backend: Backend, tasks: Sequence[str], *, server_reached: bool) -> None:
        self._backend = backend
        self._server_reached = server_reached or not backend.is_api
        self._first_asked: dict[str, Any] = {}
        self._unheard = set(tasks)
        self._heard_text = False

    def share(self, instances: Sequence[Any]) -> None:
        # The harness evens out the ranks' work by their number of requests, whatever the repeats.
        if self._backend.world_size > 1:
            return
        for instance in instances:
            key = fingerprint([instance.doc_id, instance.args])
            first = self._first_asked.setdefault(key, instance)
            if first is not instance and first.repeats <= 1:
                instance.repeats, instance.resps = 0, first.resps
        single = [instance for instance in instances if instance.repeats == 1]
        if not self._server_reached and len(single) > 1:
            self._ask_ahead(single[0])

    def heard(self, task: str, *, any_text: bool) -> None:
        self._unheard.discard(task)
        self._heard_text |= any_text
        if not self._unheard and not self._heard_text:
            raise ModelError(ALL_EMPTY)

    def _ask_ahead(self, instance: Any) -> None:
        """With a wrong key, the harness would send every request before it gave up on one."""
        with self._backend.clear_errors():
            instance.resps.extend(self._backend.cached_lm.generate_until([instance]))
        instance.repeats, self._server_reached = 0, True
