"""The scores that `longguide_metrics` adds. They are made in batches, once the answers are in."""

from collections.abc import Iterable, Mapping, Sequence

from lm_eval_longguide.core.log import log
from lm_eval_longguide.core.settings import Settings
from lm_eval_longguide.metrics.bertscore import DEFAULT_ENCODER, BertScorer
from lm_eval_longguide.metrics.endpoint import Endpoint
from lm_eval_longguide.metrics.judge import Judge, Judged
from lm_eval_longguide.metrics.preference import WIN_RATE, win_rates


class ExtraScorers:
    def __init__(self, settings: Settings) -> None:
        """Loads the encoder and reaches the judge, so that neither fails after the answers."""
        self._bert: BertScorer | None = None
        self._judge: Judge | None = None
        self.scores: dict[Judged, dict[str, float | None]] = {}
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
            if "win_rate" in self._asked:
                self.signatures[WIN_RATE] = self._judge.signature

    def add(self, answers: Iterable[Judged]) -> None:
        """One row's answers should come together: its references are then encoded once."""
        items = [item for item in dict.fromkeys(answers) if item not in self.scores]
        found: list[Sequence[Mapping[str, float | None]]] = []
        if self._bert:
            values = self._bert.score([i.answer for i in items], [i.row.references for i in items])
            found.append([{"bertscore": value} for value in values])
        if self._judge and "judge" in self._asked:
            found.append(self._judge.verdicts(items))
        if self._judge and "win_rate" in self._asked:
            found.append([{WIN_RATE: rate} for rate in win_rates(self._judge.endpoint, items)])
        for place, item in enumerate(items):
            self.scores[item] = {name: value for own in found for name, value in own[place].items()}
        if unread := sum(None in self.scores[item].values() for item in items):
            log.warning("%d of the judge's verdicts are unread", unread)

    def report_cost(self) -> None:
        if self._judge:
            log.info("Judge. %s", self._judge.endpoint.caller.ledger.spent().in_words())
