"""What the LongGuide tasks of one evaluation share: the model, the budget, learning and answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lm_eval_longguide.errors import StoreError
from lm_eval_longguide.guidelines import Method
from lm_eval_longguide.harness.answers import SharedAnswers
from lm_eval_longguide.harness.backend import Backend
from lm_eval_longguide.harness.extras import ExtraScorers
from lm_eval_longguide.harness.internals import Evaluation
from lm_eval_longguide.harness.model import Chat, Decoding, HarnessModel
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.learning.lesson import Course, Lesson
from lm_eval_longguide.learning.plan import learn_all, make_budget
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

    @property
    def lesson_key(self) -> str:
        """Tasks that agree in this learn together."""
        course = vars(self.course) | {"goal": self.course.goal.name}
        return fingerprint([course, self.decoding, self.shots])


class Run:
    def __init__(self, evaluation: Evaluation, chat: Chat, entries: Mapping[str, Entry]) -> None:
        """Checks everything that can be checked, and only then learns."""
        self.backend = Backend(evaluation)
        self.lessons: dict[str, Lesson] = {}
        self.models: dict[str, HarnessModel] = {}
        shared: dict[str, Lesson] = {}
        for task, entry in entries.items():
            model = self.models[task] = HarnessModel(self.backend, chat, entry.decoding)
            if (key := entry.lesson_key) not in shared:
                shared[key] = Lesson(
                    entry.course, model, entry.shots, entry.demo_seed, self.backend
                )
            shared[key].methods.add(entry.method)
            self.lessons[task] = shared[key]
        lessons: Sequence[Lesson] = list(shared.values())

        _make_output_folder(evaluation.output_path)
        next(iter(self.models.values())).warn_if_not_as_asked()
        budget = make_budget(lessons)
        scoring = {task: entry.course.settings for task, entry in entries.items() if entry.scored}
        scorers = {settings: ExtraScorers(settings) for settings in dict.fromkeys(scoring.values())}
        self.scorers = {task: scorers[settings] for task, settings in scoring.items()}
        learn_all(lessons, budget)
        reached = any(lesson.caller.spent().paid for lesson in lessons)
        self.answers = SharedAnswers(self.backend, list(entries), server_reached=reached)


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
