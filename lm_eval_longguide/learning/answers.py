"""Answering a user's inputs with a guideline, so that an interrupted run goes on where it ended."""

from collections.abc import Sequence
from pathlib import Path

from lm_eval_longguide.data.examples import Demonstrations, Example
from lm_eval_longguide.guidelines import Arm, Guideline
from lm_eval_longguide.log import log, tally
from lm_eval_longguide.model import Model, Reply, Request
from lm_eval_longguide.models.caller import Caller
from lm_eval_longguide.models.store import Store
from lm_eval_longguide.prompt import Fitter, count_cuts


def answer_all(
    guideline: Guideline,
    arm: Arm,
    inputs: Sequence[str],
    model: Model,
    folder: Path,
    reuse: bool | None,
) -> list[Reply]:
    """Replies are kept in `folder` as they come."""
    demos = Demonstrations.fixed(guideline.framing.demonstrations)
    guide = guideline.guides[arm]
    fitter = Fitter(guideline.prompt, demos, model, [guide])
    fitted = [fitter.fit(Example(text, ())) for text in inputs]
    if cut := tally(count_cuts(fitted)):
        log.warning("To fit the context window, %s", cut)
    caller = Caller(model, Store.open(folder.joinpath, model.identity, reuse))
    replies = caller.generate("Answering", [Request(row.prompt(guide)) for row in fitted])
    caller.refuse_silence()
    if odd := tally(caller.oddities):
        log.warning("Of %d answers, %s", len(replies), odd)
    log.info("%s", caller.ledger.spent().in_words())
    return replies
