"""What the LongGuide tasks of one evaluation share: the model, the budget, learning and answers."""

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lm_eval_longguide.errors import BudgetError, StoreError
from lm_eval_longguide.harness.answers import SharedAnswers
from lm_eval_longguide.harness.backend import Backend
from lm_eval_longguide.harness.extras import ExtraScorers
from lm_eval_longguide.harness.identity import identify
from lm_eval_longguide.harness.internals import Evaluation
from lm_eval_longguide.harness.lesson import Lesson
from lm_eval_longguide.harness.model import Chat, HarnessModel
from lm_eval_longguide.harness.spec import TaskSpec
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.learning.calls import Budget
from lm_eval_longguide.log import log
from lm_eval_longguide.store.home import fresh_name, store_home


@dataclass(frozen=True)
class Entry:
    """A task, with the options that the harness set on it."""

    spec: TaskSpec
    gen_kwargs: Mapping[str, Any]
    shots: int
    demo_seed: int | None
    scored: bool


class Run:
    def __init__(self, evaluation: Evaluation, chat: Chat, entries: Mapping[str, Entry]) -> None:
        """Checks everything that can be checked, and only then learns."""
        self.backend = Backend(evaluation.lm, evaluation.model_args or {})
        self.identity = identify(evaluation, self.backend)
        self.lessons: dict[str, Lesson] = {}
        shared: dict[str, Lesson] = {}
        for task, entry in entries.items():
            spec = entry.spec
            key = fingerprint([spec.set, spec.settings, entry.gen_kwargs, entry.shots])
            if key not in shared:
                model = HarnessModel(
                    self.backend, chat, spec.layout, entry.gen_kwargs, spec.set.max_tokens
                )
                shared[key] = Lesson(spec, model, self.identity, entry.shots, entry.demo_seed)
            shared[key].methods.add(spec.method)
            self.lessons[task] = shared[key]
        lessons = list(shared.values())

        _make_output_folder(evaluation.output_path)
        for lesson in lessons:
            lesson.fitter(lesson.spec.loaded).check([*lesson.rows, *lesson.spec.test])
        self._warn_if_not_as_asked(lessons[0].model)
        budget = self._plan(lessons)
        scoring = {task: entry.spec.settings for task, entry in entries.items() if entry.scored}
        scorers = {settings: ExtraScorers(settings) for settings in dict.fromkeys(scoring.values())}
        self.scorers = {task: scorers[settings] for task, settings in scoring.items()}
        folder = store_home() / "guidelines" / fresh_name()
        for lesson in lessons:
            lesson.learn(budget, folder)
        reached = any(lesson.paid.total() for lesson in lessons)
        self.answers = SharedAnswers(self.backend, list(entries), server_reached=reached)

    def _plan(self, lessons: Sequence[Lesson]) -> Budget:
        to_come = Counter({lesson: lesson.open_journal() for lesson in lessons})
        planned, needed = sum(lesson.planned_calls for lesson in lessons), to_come.total()
        caps = [lesson.spec.settings.max_calls for lesson in lessons]
        cap = min((cap for cap in caps if cap is not None), default=2 * planned)
        if needed > cap:
            raise BudgetError(
                f"Learning needs {needed} calls, and longguide_max_calls allows {cap}. Raise it, "
                "or lower longguide_train_size (--limit does not shrink learning)."
            )
        for lesson in +to_come:
            lesson.check_store()
        if planned:
            stored = f" ({planned - needed} more are answered by the store)" * (planned > needed)
            log.info(
                "Learning will make up to %d calls%s. With second tries of unread replies, the cap "
                "is %d (longguide_max_calls).",
                *(needed, stored, cap),
            )
        if planned and not self.identity.checked and lessons[0].spec.settings.reuse is None:
            log.info(
                "Stored replies are not reused, because a server or a live model can change "
                "behind the same name. If it has not, longguide_reuse=true resumes an earlier run."
            )
        return Budget(left=cap, spare=cap - needed)

    def _warn_if_not_as_asked(self, model: HarnessModel) -> None:
        used = model.decoding["temperature"]
        if used != model.answer_kwargs["temperature"]:
            log.warning("This backend overrides our decoding: it samples at temperature %s.", used)
        if self.backend.is_kind("GGUFLM"):
            log.warning("gguf ignores the temperature and the token cap: the three draws are one.")


def _make_output_folder(output_path: str | None) -> None:
    """The harness would find out at the end, warn, and drop the results."""
    if not output_path:
        return
    path = Path(output_path)
    folder = path.parent if path.suffix == ".json" else path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise StoreError(f"Cannot write to --output_path {folder}: {error.strerror}.") from None
