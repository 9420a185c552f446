"""One set's guideline within a run: learned or loaded once, for all the arms that share it."""

from collections import Counter
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from lm_eval_longguide.data.examples import Demonstrations, draw, hash_examples, without_outliers
from lm_eval_longguide.errors import BudgetError, DataError, GuidelineError
from lm_eval_longguide.guidelines import Framing, Guideline, Method, Provenance
from lm_eval_longguide.harness.identity import Identity
from lm_eval_longguide.harness.model import HarnessModel
from lm_eval_longguide.harness.spec import TaskSpec
from lm_eval_longguide.learning import paper
from lm_eval_longguide.learning.calls import Budget, Caller
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.log import log, tally
from lm_eval_longguide.prompt import Fitter
from lm_eval_longguide.store.files import save_guideline
from lm_eval_longguide.store.home import fresh_name, store_home
from lm_eval_longguide.store.journal import Journal, read_journals


class Lesson:
    guideline: Guideline

    def __init__(
        self, spec: TaskSpec, model: HarnessModel, identity: Identity, shots: int, demo_seed: object
    ) -> None:
        self.spec, self.model, self.identity = spec, model, identity
        self.name, self.shots_asked = spec.set.name, shots
        self.methods: set[Method] = set()
        self.file = spec.settings.guidelines
        self.paid: Counter[str] = Counter()
        self.reused: Counter[str] = Counter()
        tested = {(row.context, row.input) for row in spec.test}
        unseen = [row for row in spec.train if (row.context, row.input) not in tested]
        if not unseen:
            raise DataError(f"Every training row of {self.name} is also a test row.")
        self._pool = without_outliers(unseen)
        self.rows = draw(self._pool, spec.settings.train_size, spec.settings.seed)
        self.demos = Demonstrations(self._pool, shots, f"{spec.settings.seed}:{demo_seed}")
        self._journal = Journal(None, {})
        self._report_shortfalls()

    @property
    def planned_calls(self) -> int:
        if self.spec.loaded:
            return 0
        return paper.planned_calls(self.methods, len(self.rows), self.spec.settings.without)

    def fitter(self, guideline: Guideline | None) -> Fitter:
        texts = list(guideline.texts.values()) if guideline else []
        return Fitter(self.spec.layout, self.demos, self.model, texts)

    def open_journal(self) -> int:
        """Returns the planned calls that the store cannot answer."""
        if not self.planned_calls:
            return 0
        backend, reuse = self.model.backend, self.spec.settings.reuse
        folder = store_home() / "replies" / self.identity.key / self.name
        reuses = self.identity.checked if reuse is None else reuse
        # Every rank must skip the same calls, so all go by the first rank's store.
        known = read_journals(folder) if reuses and backend.rank == 0 else {}
        known = backend.from_all_ranks(known)[0]
        self._journal = Journal(folder if backend.rank == 0 else None, known)
        if not known:
            return self.planned_calls
        # A rehearsal with no budget stops at the first reply that the store lacks.
        caller = Caller(self.name, self.model, Journal(None, known), Budget(0, 0))
        with suppress(BudgetError, GuidelineError):
            paper.learn(self.name, self._study(caller), self.methods)
            if not caller.oddities["second_tries_over_budget"]:
                return 0
        return self.planned_calls - caller.planned_reused

    def check_store(self) -> None:
        self._journal.check_writable()

    def learn(self, budget: Budget, folder: Path) -> None:
        if self.spec.loaded:
            self.guideline = self.spec.loaded
            log.info("%s: guideline loaded from %s", self.name, self.file)
            return
        caller = Caller(self.name, self.model, self._journal, budget)
        learned = paper.learn(self.name, self._study(caller), self.methods)
        self.paid, self.reused = caller.paid, caller.reused
        self.guideline = learned.model_copy(
            update={"framing": self._framing(), "provenance": self._provenance(caller)}
        )
        self._report_learning(caller)
        if self.methods != {"none"} and self.model.backend.rank == 0:
            self._save(folder / f"{self.name}.json")

    def _study(self, caller: Caller) -> Study:
        settings = self.spec.settings
        return Study(
            self.spec.layout, self.rows, self.demos, caller, settings.seed, settings.without
        )

    def _framing(self) -> Framing:
        chat = self.model.chat
        return Framing(
            demonstrations=tuple(self.demos.usual),
            system_instruction=chat.system_instruction,
            chat_template=chat.template is not None,
            multiturn=chat.multiturn,
        )

    def _provenance(self, caller: Caller) -> Provenance:
        return Provenance(
            package_version=version("lm_eval_longguide"),
            model=self.identity.public,
            decoding=self.model.decoding,
            seed=self.spec.settings.seed,
            train_rows=len(self.rows),
            train_sha256=hash_examples(self.rows),
            rows_set_aside=len(self.spec.train) - len(self._pool),
            calls=dict(sorted((caller.paid + caller.reused).items())),
            replies=dict(sorted((+caller.oddities).items())),
        )

    def _save(self, path: Path) -> None:
        if path.exists():  # The same set with other settings, in one run.
            path = path.with_stem(f"{self.name}-{fresh_name()}")
        try:
            save_guideline(self.guideline, path)
        except OSError as error:
            log.warning(
                "Cannot save %s (%s). The results file will hold this guideline too:\n%s",
                *(path, error.strerror, self.guideline.model_dump_json(exclude={"framing"})),
            )
        else:
            self.file = str(path)
            log.info("%s: guideline saved to %s", self.name, path)

    def _report_shortfalls(self) -> None:
        name, settings = self.name, self.spec.settings
        if set_aside := len(self.spec.train) - len(self._pool):
            log.warning(
                "%s: %d training rows set aside, for an absurdly long reference or for being test "
                "rows too",
                *(name, set_aside),
            )
        if "train_size" in settings.model_fields_set and len(self.rows) < settings.train_size:
            log.warning("%s has only %d training rows", name, len(self.rows))
        if self.demos.shots < self.shots_asked:
            log.warning(
                "%s: using %d of the %d shots asked for. Its %d training rows cannot give more, "
                "since no row may be shown its own answer.",
                *(name, self.demos.shots, self.shots_asked, len(self._pool)),
            )

    def _report_learning(self, caller: Caller) -> None:
        evidence = self.guideline.evidence
        if odd := tally(caller.oddities):
            log.warning("%s: in learning, %s", self.name, odd)
        if evidence.why_no_mg:
            log.warning(
                "%s: no metric guideline, because %s. The choice was between none and ocg.",
                *(self.name, evidence.why_no_mg),
            )
        if selected := self.guideline.selected:
            scores = ", ".join(f"{arm} {s:.2f}" for arm, s in evidence.training_scores.items())
            log.info("%s: selected %s (training ROUGE-L: %s)", self.name, selected, scores)
