"""What our own tasks and wrapped ones share: joining a run, and the record."""

import sys
from collections.abc import Callable, Mapping, Sequence
from types import TracebackType
from typing import Any

from lm_eval.api.task import ConfigurableTask
from lm_eval.evaluator_utils import print_writeout

from lm_eval_longguide.data.examples import Example, hash_examples
from lm_eval_longguide.data.own import name_skipped
from lm_eval_longguide.errors import GuidelineError, LongGuideError, ModelError
from lm_eval_longguide.guidelines import Arm, Method
from lm_eval_longguide.harness import internals
from lm_eval_longguide.harness.answers import Asking, answer_rows, count_answers, is_unanswered
from lm_eval_longguide.harness.model import Chat, Decoding, HarnessModel
from lm_eval_longguide.harness.run import Entry, Run
from lm_eval_longguide.learning.course import Course
from lm_eval_longguide.learning.lesson import Lesson
from lm_eval_longguide.learning.methods import STEPS
from lm_eval_longguide.log import log, tally
from lm_eval_longguide.model import Reply
from lm_eval_longguide.printable import one_line
from lm_eval_longguide.record import UNANSWERED, Record, Shots
from lm_eval_longguide.settings import PUBLIC_KEYS

MOST_CHECKED_AHEAD = 100


class GuidedTask(ConfigurableTask):  # type: ignore[misc]
    run: Run
    course: Course
    method: Method
    _bound_lm: Any = None
    _demo_seed: int | None = None
    _held: list[Any] | None = None
    """The instances, while they are kept from the harness."""
    replies: dict[int, list[Reply]]
    """By doc_id, one for each repeat."""

    def bind(self, lm: Any) -> GuidedTask:
        """Name the model, for code that builds requests without the harness's `evaluate`."""
        self._bound_lm = lm
        return self

    def set_fewshot_seed(self, seed: int | None = None) -> None:
        self._demo_seed = seed
        super().set_fewshot_seed(seed)

    def decoding(self) -> Decoding:
        raise NotImplementedError

    def unguided_rows(self) -> Sequence[Example]:
        return self.course.test[:MOST_CHECKED_AHEAD] if self.method == "none" else ()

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
        guideline, spent = lesson.guideline, lesson.caller.ledger.spent(STEPS[self.method])
        scorers = self.run.scorers.get(self.task_name)
        self._record = Record(
            set=course.name,
            method=self.method,
            selected="none" if arm == "plus" and not guideline.texts[arm] else arm,
            guideline=guideline.texts[arm],
            calls=spent.paid,
            calls_reused=spent.reused,
            calls_of_set=lesson.caller.ledger.spent().paid,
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
            cost={"learning": spent},
            learned=guideline,
            **own,
        )
        self._publish_record()

    def submit(self) -> None:
        """Keep the instances from the harness's loop. The run's last task has all answered."""
        evaluation = self.run.evaluation
        if evaluation.bound:
            return
        if evaluation.write_out:
            print_writeout(self)
        self._held = self.instances
        internals.set_instances(self, [])
        peers = [task for task in evaluation.tasks if isinstance(task, GuidedTask)]
        if self is not peers[-1]:
            return
        asking = {
            task.task_name: Asking(self.run.callers[task.task_name], task.model, task._held or [])
            for task in peers
        }
        answers = answer_rows(self.run.backend, asking, [evaluation.seeds, self._record.seed])
        for task in peers:
            task._take(answers[task.task_name])
        self.run.report_cost()

    def collect(self) -> None:
        """Give the harness the instances back, with their answers."""
        if self._held is None:  # Whoever bound the model has asked it too.
            kwargs, read = self.model.answer_kwargs, self.model.read
            self._take({i.doc_id: [read(raw, kwargs) for raw in i.resps] for i in self.instances})
            return
        for instance in self._held:
            instance.resps = [reply.raw or reply.text for reply in self.replies[instance.doc_id]]
        internals.set_instances(self, self._held)
        self._held = None

    def score_in_batches(self, instances: Sequence[Any]) -> None:
        """Of this rank's rows that have an answer."""

    def _take(self, replies: dict[int, list[Reply]]) -> None:
        self.replies, name, record = replies, self.task_name, self._record
        caller = self.run.callers[name]
        record.answers, record.decoding = count_answers(replies), caller.decoding
        record.cost["test"] = caller.ledger.spent([name])
        self._publish_record()
        if odd := tally(
            {k: n for k, n in record.answers.items() if k not in ("total", UNANSWERED)}
        ):
            log.warning("%s: of %d answers, %s", name, len(replies), odd)
        unanswered = [row for row, repeats in replies.items() if is_unanswered(repeats)]
        name_skipped(name, unanswered, "an answer, which no score counts", "doc_id")
        mine = self._held or self.instances
        self.score_in_batches([own for own in mine if not is_unanswered(replies[own.doc_id])])

    def _join_run(self, chat: Chat) -> None:
        """The first of our tasks in an evaluation starts the run for all of them."""
        evaluation = internals.current_evaluation()
        if evaluation is None or self not in evaluation.tasks:
            if self._bound_lm is None:
                raise ModelError(
                    f"{self.task_name} learns with the model under test. Run it through "
                    "lm_eval.evaluate or simple_evaluate, or call task.bind(lm) first."
                )
            evaluation = internals.Evaluation(self._bound_lm, [self], bound=True)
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
            unguided=self.unguided_rows(),
        )

    def _publish_record(self) -> None:
        self.config.metadata["longguide"] = self._record.model_dump(mode="json")


def public_metadata(config: Mapping[str, Any]) -> dict[str, Any]:
    """The harness merges model_args, keys and all, into the metadata that it then publishes."""
    given = config.get("metadata") or {}
    return {key: value for key, value in given.items() if key in ("version", *PUBLIC_KEYS)}


def spare_tracebacks() -> None:
    """Under the `lm_eval` command, an error that names its cause is one line."""
    usual = sys.excepthook
    if usual.__module__ == __name__ or not internals.is_run_by_command():
        return

    def show(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, LongGuideError):
            print(f"longguide: error: {one_line(str(error))}", file=sys.stderr)
        elif isinstance(error, KeyboardInterrupt):
            print("longguide: interrupted. Replies that were paid for are kept.", file=sys.stderr)
        else:
            usual(kind, error, trace)

    sys.excepthook = show
