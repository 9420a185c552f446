"""What the LongGuide tasks of one evaluation share: the model, the budget, learning and answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.errors import StoreError
from lm_eval_longguide.guidelines import Method
from lm_eval_longguide.harness.backend import Backend
from lm_eval_longguide.harness.extras import ExtraScorers
from lm_eval_longguide.harness.internals import Evaluation
from lm_eval_longguide.harness.model import Chat, Decoding, HarnessModel
from lm_eval_longguide.learning.course import Course
from lm_eval_longguide.learning.lesson import Lesson
from lm_eval_longguide.learning.plan import learn_all, prepare_all
from lm_eval_longguide.log import log
from lm_eval_longguide.model import Request
from lm_eval_longguide.models.caller import Caller
from lm_eval_longguide.store.output import check_folder


@dataclass(frozen=True)
class Entry:
    """A task, with the options that the harness set on it."""

    course: Course
    method: Method
    decoding: Decoding
    shots: int
    demo_seed: int | None
    scored: bool
    unguided: Sequence[Example]
    """Test rows whose prompts are known before learning."""

    def learns_with(self, other: Entry) -> bool:
        return (self.course, self.decoding, self.shots) == (
            other.course,
            other.decoding,
            other.shots,
        )


class Run:
    def __init__(self, evaluation: Evaluation, chat: Chat, entries: Mapping[str, Entry]) -> None:
        """Checks everything that can be checked, and only then learns."""
        self.evaluation, self.backend = evaluation, Backend(evaluation)
        self.lessons: dict[str, Lesson] = {}
        self.models: dict[str, HarnessModel] = {}
        for task, entry in entries.items():
            model = self.models[task] = HarnessModel(self.backend, chat, entry.decoding)
            shared = (own for name, own in self.lessons.items() if entry.learns_with(entries[name]))
            lesson = self.lessons[task] = next(shared, None) or Lesson(
                entry.course, model, entry.shots, entry.demo_seed, self.backend
            )
            lesson.methods.add(entry.method)
        lessons = list(dict.fromkeys(self.lessons.values()))

        _make_output_folder(evaluation.output_path)
        next(iter(self.models.values())).warn_if_not_as_asked()
        prepare_all(lessons)
        callers = {lesson: Caller(lesson.model, lesson.store) for lesson in lessons}
        self.callers = {task: callers[lesson] for task, lesson in self.lessons.items()}
        """Of the test rows, which are no part of learning's budget."""
        for task, entry in entries.items():
            # A doubt about stored answers should stop the run before learning is paid for.
            fitter, model = self.lessons[task].fitter(None), self.models[task]
            requests = [Request(fitter.fit(row).prompt()) for row in entry.unguided]
            self.callers[task].check_store({model.key(request): request for request in requests})
        scoring = {task: entry.course.settings for task, entry in entries.items() if entry.scored}
        scorers = {settings: ExtraScorers(settings) for settings in dict.fromkeys(scoring.values())}
        self.scorers = {task: scorers[settings] for task, settings in scoring.items()}
        learn_all(lessons)

    def report_cost(self) -> None:
        for lesson, caller in {self.lessons[t]: own for t, own in self.callers.items()}.items():
            for part, own in (("learning", lesson.caller), ("test rows", caller)):
                if own.requests:
                    log.info("%s, %s. %s", lesson.name, part, own.ledger.spent().in_words())
        for scorers in dict.fromkeys(self.scorers.values()):
            scorers.report_cost()


def _make_output_folder(output_path: str | None) -> None:
    """The harness would find out at the end, warn, and drop the results."""
    if not output_path:
        return
    path = Path(output_path)
    folder = path.parent if path.suffix == ".json" else path
    try:
        check_folder(folder)
    except OSError as error:
        raise StoreError(f"Cannot write to --output_path {folder}: {error.strerror}.") from None
