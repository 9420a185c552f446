"""Answering a user's inputs with a guideline, so that an interrupted run goes on where it ended."""

from collections.abc import Sequence
from pathlib import Path

from lm_eval_longguide.data.examples import Demonstrations, Example
from lm_eval_longguide.errors import StoreError
from lm_eval_longguide.guidelines import Arm, Guideline
from lm_eval_longguide.learning.calls import Budget, Caller
from lm_eval_longguide.log import log, tally
from lm_eval_longguide.model import Model, Reply, Request
from lm_eval_longguide.prompt import Fitter, count_cuts
from lm_eval_longguide.store.journal import Journal, read_journals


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
    requests = [Request(row.prompt(guide)) for row in fitted]
    cut = count_cuts(fitted)
    if any(cut.values()):
        log.warning("To fit the context window, %s", tally(cut))

    own_folder = folder / model.identity.key
    known = read_journals(own_folder) if reuse is not False else {}
    if known and (stored := {r: known[k] for r in requests if (k := model.key(r)) in known}):
        if reuse is None and not model.identity.checked:
            _require_same_model(model, stored, folder)
        log.info("Resuming with the %d answers in %s", len(stored), folder)
    journal = Journal(own_folder, known)
    journal.check_writable()
    caller = Caller("apply", model, journal, Budget(2 * len(requests), len(requests)))
    replies = caller.generate("answer", requests)
    caller.refuse_silence()
    if odd := tally(caller.oddities):
        log.warning("Of %d answers, %s", len(replies), odd)
    return replies


def _require_same_model(model: Model, stored: dict[Request, Reply], folder: Path) -> None:
    """A server can change behind its name. The longest answer is the likeliest to show that."""
    request = max(stored, key=lambda request: len(stored[request].text))
    if model.generate([request])[0].text != stored[request].text:
        raise StoreError(
            f"{folder} holds {len(stored)} answers of an interrupted run, but the model now "
            "answers one of them otherwise. Add --reuse if it is the same model, or --no-reuse to "
            "start again."
        )
