"""The task class that every LongGuide YAML names."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict
from typing import Any, get_args

import datasets
from lm_eval.api.instance import Instance
from lm_eval.api.task import ConfigurableTask

from lm_eval_longguide.data.examples import Example, hash_examples
from lm_eval_longguide.errors import GuidelineError, ModelError, SettingsError
from lm_eval_longguide.guidelines import Arm
from lm_eval_longguide.harness import internals
from lm_eval_longguide.harness.lesson import Lesson
from lm_eval_longguide.harness.metrics import Metrics
from lm_eval_longguide.harness.model import IDLE_STOP, Chat
from lm_eval_longguide.harness.run import Entry, Run
from lm_eval_longguide.harness.spec import read_spec
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.learning.paper import STEPS
from lm_eval_longguide.log import log, tally
from lm_eval_longguide.model import Flaw
from lm_eval_longguide.prompt import Fitted, Fitter
from lm_eval_longguide.record import Record, Shots, Window
from lm_eval_longguide.scoring.overlap import SIGNATURE, overlap_scores
from lm_eval_longguide.settings import PUBLIC_KEYS


class LongGuideTask(ConfigurableTask):  # type: ignore[misc]
    run: Run

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.spec = read_spec(config)
        self._bound_lm: Any = None
        self._demo_seed: int | None = None
        grouped = any(row.group for row in self.spec.test)
        self._metrics = Metrics(self.spec.settings.metrics, grouped=grouped)
        self._extra_scores: dict[int, dict[str, float | None]] = {}
        super().__init__(config=self._harness_config(config))

    def bind(self, lm: Any) -> "LongGuideTask":
        """Name the model, for code that builds requests without the harness's `evaluate`."""
        self._bound_lm = lm
        return self

    def download(self, *_: Any, **__: Any) -> None:
        docs = [{"row": index, **asdict(row)} for index, row in enumerate(self.spec.test)]
        self.dataset = {"test": datasets.Dataset.from_list(docs)}

    def fewshot_docs(self) -> None:
        """We draw the demonstrations ourselves, so the harness needs no sampler."""

    def set_fewshot_seed(self, seed: int | None = None) -> None:
        self._demo_seed = seed

    def doc_to_text(self, doc: Mapping[str, Any], *_: Any) -> str:
        return str(doc["input"])

    def doc_to_target(self, doc: Mapping[str, Any], *_: Any) -> str:
        return str(doc["references"][0])

    def build_all_requests(
        self,
        *,
        limit: int | None = None,
        samples: list[int] | None = None,
        rank: int = 0,
        world_size: int = 1,
        system_instruction: str | None = None,
        apply_chat_template: bool = False,
        fewshot_as_multiturn: bool = False,
        chat_template: Callable[..., Any] | None = None,
        **_: Any,  # The request cache among them: its key omits the prompt, so it goes stale.
    ) -> None:
        rows = [
            self.spec.test[doc["row"]] for _, doc in self.doc_iterator(limit=limit, samples=samples)
        ]
        template = chat_template if apply_chat_template else None
        self._join_run(Chat(template, system_instruction, bool(template and fewshot_as_multiturn)))
        lesson = self._lesson
        arm = lesson.guideline.arm_for(self.spec.method)
        if arm is None:
            raise GuidelineError(f"{self.task_name} has no guideline.")
        fitter = lesson.fitter(lesson.guideline)
        fitted = [fitter.fit(row) for row in rows]
        text, model = lesson.guideline.texts[arm], lesson.model
        mine = self.doc_iterator(rank=rank, world_size=world_size, limit=limit, samples=samples)
        instances = [
            Instance(
                request_type="generate_until",
                doc=doc,
                arguments=(
                    model.render(fitted[doc_id].prompt(text)),
                    deepcopy(model.answer_kwargs),
                ),
                idx=0,
                metadata=(self.task_name, doc_id, 1),
            )
            for doc_id, doc in mine
        ]
        internals.set_instances(self, instances)
        self.run.answers.share(instances)
        self._record = self._make_record(arm, rows, fitter, fitted)
        self._publish_record()
        if cut := tally(
            self._record.window.model_dump(exclude={"prompt_tokens", "guideline_tokens"})
        ):
            log.warning("%s: to fit the context window, %s", self.task_name, cut)

    def apply_filters(self) -> None:
        """Score answers without their thinking, and count the odd ones."""
        model = self._lesson.model
        replies = [model.read(instance.resps[0], instance.args[1]) for instance in self.instances]
        for instance, reply in zip(self.instances, replies, strict=True):
            instance.filtered_resps["none"] = reply.text
        mine = [(reply.flaw, bool(reply.text)) for reply in replies]
        everyone = [answer for part in self.run.backend.from_all_ranks(mine) for answer in part]
        flaws = Counter(flaw for flaw, _ in everyone)
        odd = {flaw: flaws[flaw] for flaw in get_args(Flaw)}
        self._record.answers = {"total": len(everyone), **odd}
        self._publish_record()
        if any(odd.values()):
            log.warning("%s: of %d answers, %s", self.task_name, len(everyone), tally(odd))
        self.run.answers.heard(self.task_name, any_text=any(has_text for _, has_text in everyone))
        if scorers := self.run.scorers.get(self.task_name):
            numbers = [instance.doc["row"] for instance in self.instances]
            rows, texts = [self.spec.test[n] for n in numbers], [reply.text for reply in replies]
            scores = scorers.score(self.spec.layout.instruction, rows, texts)
            self._extra_scores = dict(zip(numbers, scores, strict=True))

    def process_results(self, doc: Mapping[str, Any], results: Sequence[str]) -> dict[str, Any]:
        if self._predicts_only:
            return {"bypass": 0}
        scores = overlap_scores(results[0], doc["references"]) | self._extra_scores.get(
            doc["row"], {}
        )
        return self._metrics.for_row(scores, doc["group"] or doc["row"])

    def aggregation(self) -> dict[str, Callable[..., Any]]:
        return dict(super().aggregation()) if self._predicts_only else self._metrics.aggregation()

    def higher_is_better(self) -> dict[str, bool | None]:
        return self._metrics.higher_is_better()

    @property
    def _lesson(self) -> Lesson:
        return self.run.lessons[self.task_name]

    @property
    def _predicts_only(self) -> bool:
        return bool(self.config.metric_list == [{"metric": "bypass"}])

    def _harness_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        for key in ("filter_list", "repeats", "metric_list", "description", "doc_to_text"):
            if key in config:
                raise SettingsError(f"A LongGuide task does not use the YAML key {key!r}.")
        theirs = {k: v for k, v in config.items() if k != "class" and not k.startswith("longguide")}
        # The harness merges model_args, keys and all, into the metadata that it then publishes.
        metadata = {
            k: v
            for k, v in (config.get("metadata") or {}).items()
            if k in ("version", *PUBLIC_KEYS)
        }
        decoding = {
            "until": [IDLE_STOP],
            "max_gen_toks": self.spec.set.max_tokens,
            "temperature": 0,
        }
        return theirs | {
            "output_type": "generate_until",
            "test_split": "test",
            "metric_list": [],
            "metadata": metadata,
            "generation_kwargs": decoding | (config.get("generation_kwargs") or {}),
        }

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
        peers = [task for task in evaluation.tasks if isinstance(task, LongGuideTask)]
        if self is peers[0]:
            run = Run(evaluation, chat, {task.task_name: task._entry() for task in peers})
            for task in peers:
                task.run = run

    def _entry(self) -> Entry:
        return Entry(
            spec=self.spec,
            gen_kwargs=self.config.generation_kwargs,
            shots=self.config.num_fewshot or 0,
            demo_seed=self._demo_seed,
            scored=not self._predicts_only,
        )

    def _make_record(
        self, arm: Arm, rows: Sequence[Example], fitter: Fitter, fitted: Sequence[Fitted]
    ) -> Record:
        lesson, spec = self._lesson, self.spec
        guideline, steps = lesson.guideline, STEPS[spec.method]
        scorers = self.run.scorers.get(self.task_name)
        return Record(
            set=spec.set.name,
            method=spec.method,
            selected=arm,
            guideline=guideline.texts[arm],
            calls=sum(lesson.paid[step] for step in steps),
            calls_reused=sum(lesson.reused[step] for step in steps),
            training_scores=guideline.evidence.training_scores,
            guideline_sha256=guideline.sha256,
            guideline_file=lesson.file,
            loaded=spec.loaded is not None,
            data_sha256={"train": hash_examples(spec.train), "test": hash_examples(spec.test)},
            rows_sha256=hash_examples(rows),
            inputs_sha256=fingerprint([lesson.model.render(row.prompt("")) for row in fitted]),
            scorer=SIGNATURE,
            extra_scorers=scorers.signatures if scorers else {},
            model=self.run.identity.public,
            seed=spec.settings.seed,
            decoding=lesson.model.decoding,
            shots=Shots(asked=lesson.shots_asked, used=lesson.demos.shots),
            window=Window(
                prompt_tokens=fitter.room,
                guideline_tokens=fitter.reserved,
                inputs_shortened=sum(row.shortened for row in fitted),
                demonstrations_dropped=sum(row.demos_dropped for row in fitted),
            ),
            answers={},
            learned=guideline,
        )

    def _publish_record(self) -> None:
        self.config.metadata["longguide"] = self._record.model_dump(mode="json")
