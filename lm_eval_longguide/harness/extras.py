"""The scores that `longguide_metrics` adds. They are made in batches, once the answers are in."""

from collections.abc import Sequence

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.log import log
from lm_eval_longguide.scoring.bertscore import DEFAULT_ENCODER, BertScorer
from lm_eval_longguide.scoring.endpoint import Endpoint
from lm_eval_longguide.scoring.judge import Judge, Judged
from lm_eval_longguide.scoring.preference import WIN_RATE, win_rates
from lm_eval_longguide.settings import Settings


class ExtraScorers:
    def __init__(self, settings: Settings) -> None:
        """Loads the encoder and reaches the judge, so that neither fails after the answers."""
        self._bert: BertScorer | None = None
        self._judge: Judge | None = None
        self.signatures: dict[str, str] = {}
        if "bertscore" in settings.metrics:
            self._bert = BertScorer(settings.bertscore_model or DEFAULT_ENCODER)
            self.signatures["bertscore"] = self._bert.signature
        self._asked = settings.metrics
        if settings.judge_model:
            endpoint = Endpoint(settings.judge_model, settings.judge_url, reuse=settings.reuse)
            endpoint.check()
            self._judge = Judge(endpoint)
            self.signatures["judge"] = self._judge.signature

    def score(
        self, instruction: str, rows: Sequence[Example], answers: Sequence[str]
    ) -> list[dict[str, float | None]]:
        scores: list[dict[str, float | None]] = [{} for _ in rows]
        if self._bert:
            values = self._bert.score(answers, [row.references for row in rows])
            scores = [{"bertscore": value} for value in values]
        if self._judge:
            items = [Judged(instruction, *pair) for pair in zip(rows, answers, strict=True)]
            if "judge" in self._asked:
                scores = [a | b for a, b in zip(scores, self._judge.verdicts(items), strict=True)]
            if "win_rate" in self._asked:
                rates = win_rates(self._judge.endpoint, items)
                scores = [own | {WIN_RATE: rate} for own, rate in zip(scores, rates, strict=True)]
        return scores

    def report_cost(self) -> None:
        if self._judge:
            log.info("Judge. %s", self._judge.endpoint.caller.ledger.spent().in_words())
