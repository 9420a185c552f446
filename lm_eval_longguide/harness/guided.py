"""What our own tasks and wrapped ones share: joining a run, and the record."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

from lm_eval.api.task import ConfigurableTask

from lm_eval_longguide.data.examples import Example, hash_examples
from lm_eval_longguide.errors import GuidelineError, ModelError
from lm_eval_longguide.guidelines import Arm, Method
from lm_eval_longguide.harness import internals
from lm_eval_longguide.harness.model import Chat, Decoding, HarnessModel
from lm_eval_longguide.harness.run import Entry, Run
from lm_eval_longguide.learning.course import Course
from lm_eval_longguide.learning.lesson import Lesson
from lm_eval_longguide.learning.methods import STEPS
from lm_eval_longguide.log import log, tally
from lm_eval_longguide.model import Flaw, Reply
from lm_eval_longguide.record import Record, Shots
from lm_eval_longguide.settings import PUBLIC_KEYS


class GuidedTask(ConfigurableTask):  # type: ignore[misc]
    run: Run
    course: Course
    method: Method
    _bound_lm: Any = None
    _demo_seed: int | None = None

    def bind(self, lm: Any) -> GuidedTask:
        """Name the model, for code that builds requests without the harness's `evaluate`."""
        self._bound_lm = lm
        return self

    def set_fewshot_seed(self, seed: int | None = None) -> None:
        self._demo_seed = seed
        super().set_fewshot_seed(seed)

    def decoding(self) -> Decoding:
        raise NotImplementedError

    @property
    def lesson(self) -> Lesson:
        return self.run.lessons[self.task_name]

    @property
    def model(self) -> HarnessModel:
        return self.run.models[self.task_name]

    @property
    def predicts_only(self) -> bool:
        return bool(self.config.metric_list == [{"metric": "bypass"}])

    def learned_arm(
        self,
        system_instruction: str | None = None,
        apply_chat_template: bool = False,
        fewshot_as_multiturn: bool = False,
        chat_template: Callable[..., Any] | None = None,
        **_: Any,
    ) -> Arm:
        """Takes the options of `build_all_requests`."""
        template = chat_template if apply_chat_template else None
        self._join_run(Chat(template, system_instruction, bool(template and fewshot_as_multiturn)))
        arm = self.lesson.guideline.arm_for(self.method)
        if arm is None:
            raise GuidelineError(f"{self.task_name} has no guideline.")
        return arm

    def start_record(self, arm: Arm, rows: Sequence[Example], **own: Any) -> None:
        lesson, course = self.lesson, self.course
        guideline, spent = lesson.guideline, lesson.caller.spent(STEPS[self.method])
        scorers = self.run.scorers.get(self.task_name)
        self._record = Record(
            set=course.name,
            method=self.method,
            selected="none" if arm == "plus" and not guideline.texts[arm] else arm,
            guideline=guideline.texts[arm],
            calls=spent.paid,
            calls_reused=spent.reused,
            calls_of_set=lesson.caller.spent().paid,
            training_scores=guideline.evidence.training_scores,
            guideline_sha256=guideline.sha256,
            guideline_file=lesson.file,
            loaded=course.loaded is not None,
            data_sha256={"train": hash_examples(course.train), "test": hash_examples(course.test)},
            rows_sha256=hash_examples(rows),
            extra_scorers=scorers.signatures if scorers else {},
            model=self.model.identity.public,
            seed=course.settings.seed,
            decoding=self.model.decoding,
            shots=Shots(asked=lesson.shots_asked, used=lesson.demos.shots),
            answers={},
            learned=guideline,
            **own,
        )
        self._publish_record()

    def count_answers(self, replies: Sequence[Reply]) -> None:
        mine = [(reply.flaw, bool(reply.text)) for reply in replies]
        everyone = [answer for part in self.run.backend.from_all_ranks(mine) for answer in part]
        flaws = Counter(flaw for flaw, _ in everyone)
        odd = {flaw: flaws[flaw] for flaw in get_args(Flaw)}
        self._record.answers = {"total": len(everyone), **odd}
        self._publish_record()
        if any(odd.values()):
            log.warning("%s: of %d answers, %s", self.task_name, len(everyone), tally(odd))
        self.run.answers.heard(self.task_name, any_text=any(has_text for _, has_text in everyone))

    def _join_run(self, chat: Chat) -> None:
        """The first of our tasks in an evaluation starts the run for all of them."""
        evaluation = internals.current_evaluation()
        if evaluation is None or self not in evaluation.tasks:
            if self._bound_lm is None:
                raise ModelError(
                    f"{self.task_name} learns with the model under test. Run it through "
                    "lm_eval.evaluate or simple_evaluate, or call task.bind(lm) first."
                )
            evaluation = internals.Evaluation(self._bound_lm, [self])
        peers = [task for task in evaluation.tasks if isinstance(task, GuidedTask)]
        if self is peers[0]:
            run = Run(evaluation, chat, {task.task_name: task._entry() for task in peers})
            for task in peers:
                task.run = run

    def _entry(self) -> Entry:
        return Entry(
            course=self.course,
            method=self.method,
            decoding=self.decoding(),
            shots=self.config.num_fewshot or 0,
            demo_seed=self._demo_seed,
            scored=not self.predicts_only,
        )

    def _publish_record(self) -> None:
        self.config.metadata["longguide"] = self._record.model_dump(mode="json")


def public_metadata(config: Mapping[str, Any]) -> dict[str, Any]:
    """The harness merges model_args, keys and all, into the metadata that it then publishes."""
    given = config.get("metadata") or {}
    return {key: value for key, value in given.items() if key in ("version", *PUBLIC_KEYS)}
