"""The task class that the YAML of every set names."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict
from typing import Any

import datasets
from lm_eval.api.instance import Instance

from lm_eval_longguide.errors import SettingsError
from lm_eval_longguide.harness import internals
from lm_eval_longguide.harness.guided import GuidedTask, public_metadata, spare_tracebacks
from lm_eval_longguide.harness.metrics import Metrics
from lm_eval_longguide.harness.model import Decoding, greedy, next_example
from lm_eval_longguide.harness.spec import read_spec
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.log import log, tally
from lm_eval_longguide.prompt import count_cuts
from lm_eval_longguide.record import UNANSWERED, Window


class LongGuideTask(GuidedTask):
    def __init__(self, config: Mapping[str, Any]) -> None:
        spare_tracebacks()
        spec = read_spec(config)
        self.set, self.method, self.course = spec.set, spec.method, spec.course
        grouped = any(row.group for row in self.course.test)
        self._metrics = Metrics(spec.set.score, self.course.settings.metrics, grouped=grouped)
        self._extra_scores: dict[int, dict[str, float | None]] = {}
        super().__init__(config=self._harness_config(config))

    def download(self, *_: Any, **__: Any) -> None:
        docs = [{"row": index, **asdict(row)} for index, row in enumerate(self.course.test)]
        self.dataset = {"test": datasets.Dataset.from_list(docs)}

    def fewshot_docs(self) -> None:
        """We draw the demonstrations ourselves, so the harness needs no sampler."""

    def doc_to_text(self, doc: Mapping[str, Any], *_: Any) -> str:
        return str(doc["input"])

    def doc_to_target(self, doc: Mapping[str, Any], *_: Any) -> str:
        return str(doc["references"][0])

    def decoding(self) -> Decoding:
        opening = next_example(self.course.layout, self.course.train[0])
        return Decoding(self.config.generation_kwargs, self.set.max_tokens, opening)

    def build_all_requests(
        self,
        *,
        limit: int | None = None,
        samples: list[int] | None = None,
        rank: int = 0,
        world_size: int = 1,
        **options: Any,  # The request cache among them: its key omits the prompt, so it goes stale.
    ) -> None:
        docs = self.doc_iterator(limit=limit, samples=samples)
        rows = [self.course.test[doc["row"]] for _, doc in docs]
        arm = self.learned_arm(**options)
        guideline, model = self.lesson.guideline, self.model
        fitter, guide = self.lesson.fitter(guideline), guideline.guides[arm]
        fitted = [fitter.fit(row) for row in rows]
        mine = self.doc_iterator(rank=rank, world_size=world_size, limit=limit, samples=samples)
        instances = [
            Instance(
                request_type="generate_until",
                doc=doc,
                arguments=(
                    model.render(fitted[doc_id].prompt(guide)),
                    deepcopy(model.answer_kwargs),
                ),
                idx=0,
                metadata=(self.task_name, doc_id, 1),
            )
            for doc_id, doc in mine
        ]
        internals.set_instances(self, instances)
        cut = count_cuts(fitted)
        # Before the chat template, since some templates write in the date.
        bare = [model.speech.turns(row.prompt()) for row in fitted]
        self.start_record(
            arm,
            rows,
            metric=self._metrics.headline,
            scorer=self._metrics.signature,
            inputs_sha256=fingerprint([model.speech.chat_template, bare]),
            window=Window(prompt_tokens=fitter.room, guideline_tokens=fitter.reserved, **cut),
        )
        if any(cut.values()):
            log.warning("%s: to fit the context window, %s", self.task_name, tally(cut))
        self.submit()

    def score_in_batches(self, instances: Sequence[Any]) -> None:
        self._answered = {instance.doc["row"] for instance in instances}
        if scorers := self.run.scorers.get(self.task_name):
            numbers = [instance.doc["row"] for instance in instances]
            texts = [self.replies[instance.doc_id][0].text for instance in instances]
            rows = [self.course.test[number] for number in numbers]
            scores = scorers.score(self.course.layout.instruction, rows, texts)
            if unread := sum(None in own.values() for own in scores):
                log.warning("%s: %d of the judge's verdicts are unread", self.task_name, unread)
            self._extra_scores = dict(zip(numbers, scores, strict=True))

    def apply_filters(self) -> None:
        """Answers are scored without their thinking."""
        self.collect()
        for instance in self.instances:
            instance.filtered_resps["none"] = self.replies[instance.doc_id][0].text

    def process_results(self, doc: Mapping[str, Any], results: Sequence[str]) -> dict[str, Any]:
        if doc["row"] not in self._answered:
            return {UNANSWERED: 1}
        if self.predicts_only:
            return {"bypass": 0}
        extra, group = self._extra_scores.get(doc["row"], {}), doc["group"] or doc["row"]
        return self._metrics.for_row(results[0], doc["references"], extra, group) | {UNANSWERED: 0}

    def aggregation(self) -> dict[str, Callable[..., Any]]:
        own = super().aggregation() if self.predicts_only else self._metrics.aggregation()
        return {**own, UNANSWERED: sum}

    def higher_is_better(self) -> dict[str, bool | None]:
        return self._metrics.higher_is_better() | {UNANSWERED: False}

    def _harness_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        for key in ("filter_list", "repeats", "metric_list", "description", "doc_to_text"):
            if key in config:
                raise SettingsError(f"A LongGuide task does not use the YAML key {key!r}.")
        theirs = {k: v for k, v in config.items() if k != "class" and not k.startswith("longguide")}
        return theirs | {
            "output_type": "generate_until",
            "test_split": "test",
            "metric_list": [],
            "metadata": public_metadata(config),
            "generation_kwargs": greedy(self.set.max_tokens)
            | (config.get("generation_kwargs") or {}),
        }
