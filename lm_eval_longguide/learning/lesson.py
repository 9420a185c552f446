"""One set's guideline within a run: learned or loaded once, for all the arms that share it."""

from contextlib import suppress
from pathlib import Path

from lm_eval_longguide.data.examples import (
    Demonstrations,
    draw,
    input_mark,
    unseen,
    without_outliers,
)
from lm_eval_longguide.errors import (
    BudgetError,
    DataError,
    GuidelineError,
    SettingsError,
    StoreError,
)
from lm_eval_longguide.guidelines import Framing, Guideline, Method
from lm_eval_longguide.learning import methods as learning
from lm_eval_longguide.learning.course import Course
from lm_eval_longguide.learning.notices import report_learning, report_loading
from lm_eval_longguide.learning.provenance import provenance
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.log import log
from lm_eval_longguide.model import Model, Request
from lm_eval_longguide.models.caller import Caller
from lm_eval_longguide.models.cost import Budget
from lm_eval_longguide.models.progress import Progress
from lm_eval_longguide.models.store import Ranks, Store
from lm_eval_longguide.prompt import Fitter
from lm_eval_longguide.store.files import save_guideline
from lm_eval_longguide.store.home import fresh_name, store_home


class Lesson:
    guideline: Guideline
    caller: Caller
    store: Store
    to_pay: int
    """The planned calls that the store cannot answer."""

    def __init__(
        self,
        course: Course,
        model: Model,
        shots: int = 0,
        demo_seed: object = None,
        ranks: Ranks | None = None,
    ) -> None:
        if shots < 0:
            raise SettingsError(f"--num_fewshot cannot be {shots}.")
        self.course, self.model, self.shots_asked = course, model, shots
        self.name, self.methods = course.name, set[Method]()
        self.file = course.settings.guidelines
        self._ranks, self._writes = ranks, ranks is None or ranks.rank == 0
        if not (apart := unseen(course.train, course.test)):
            raise DataError(f"Every training row of {self.name} is also a test row.")
        self.pool = without_outliers(apart)
        self._set_aside = len(course.train) - len(self.pool)
        settings = course.settings
        self.demos = Demonstrations(self.pool, shots, f"{settings.seed}:{demo_seed}")
        from_demos = settings.source == "demos"
        drawn = draw(self.pool, settings.train_size, settings.seed)
        self.rows = self.demos.usual if from_demos else drawn
        # No other row may reach learning then, so the demonstrations serve each other.
        self.own_demos = Demonstrations(self.rows, shots, "") if from_demos else self.demos
        self._rehearsed: dict[str, Request] = {}
        self._report_shortfalls()

    @property
    def plan(self) -> dict[str, int]:
        """The most calls that each step makes when every reply can be read."""
        course = self.course
        return learning.planned_calls(self.methods, len(self.rows), course.settings, course.loaded)

    @property
    def planned_calls(self) -> int:
        return sum(self.plan.values())

    def fitter(self, guideline: Guideline | None) -> Fitter:
        guides = list(guideline.guides.values()) if guideline else []
        return Fitter(self.course.layout, self.demos, self.model, guides)

    def check(self) -> None:
        """Raises whatever can be known before the first call."""
        course = self.course
        learns_from_demos = not self.rows or ("general" in self.methods and not course.loaded)
        if learns_from_demos and not self.demos.shots:
            raise SettingsError(
                f"{self.name} is to learn from its demonstrations, and has none. Add "
                "--num_fewshot. A zero-shot task can load the file that such a run saves, with "
                "longguide_guidelines."
            )
        seen = set(course.loaded.provenance.train_marks.split()) if course.loaded else set()
        if seen and (leaked := sum(input_mark(row) in seen for row in course.test)):
            raise DataError(
                f"The loaded guideline was learned from {leaked} of the rows that {self.name} "
                "would test it on. Keep the same rows aside as when it was learned."
            )
        self.fitter(course.loaded).check([*self.rows, *course.test])

    def open_store(self) -> None:
        def folder_of(key: str) -> Path:
            return store_home() / "replies" / key / self.name

        identity, reuse = self.model.identity, self.course.settings.reuse
        self.store = Store.open(folder_of, identity, reuse, self._ranks)
        self.to_pay = self.planned_calls
        stored = self.store.preview()
        if not (self.to_pay and stored.known):
            return
        # A rehearsal with no budget stops at the first reply that the store lacks.
        caller = Caller(self.model, stored, Budget(0, 0))
        self._rehearsed = caller.requests
        with suppress(BudgetError, GuidelineError):
            self.work(self._study(caller))
            if not caller.oddities["second_tries_over_budget"]:
                self.to_pay = 0
                return
        self.to_pay = max(0, self.to_pay - len(caller.requests) + caller.second_tries_stored)

    def check_store(self, budget: Budget) -> None:
        if self.to_pay:
            self.store.check_writable()
        self.caller = Caller(self.model, self.store, budget)
        self.caller.check_store(self._rehearsed)

    def work(self, study: Study) -> Guideline:
        """All that makes calls. It must make the same ones whenever it gets the same replies."""
        if self.course.loaded:
            loaded = self.course.loaded.with_evidence(verdict=None)  # That was another model's.
            return learning.reselect(study, loaded, self.methods)
        return learning.learn(study, self.name, self.methods)

    def learn(self, folder: Path) -> None:
        if self.course.loaded and not self.planned_calls:
            self.guideline = self.course.loaded
            report_loading(self.guideline, self.file, self.model, self.methods)
            return
        study = self._study(self.caller)
        with Progress(f"Learning {self.name}", self.to_pay) as self.caller.progress:
            learned = self.work(study)
        learned = learned.changed(
            columns=self.course.columns or learned.columns,
            framing=Framing(demonstrations=tuple(self.demos.usual), **vars(self.model.speech)),
        )
        self.guideline = learned.changed(
            provenance=provenance(self.course, study, learned, self.methods, self._set_aside)
        )
        report_learning(study, self.guideline, self.methods)
        if self.methods != {"none"} and self._writes:
            self._save(folder / f"{self.name}.json")

    def _study(self, caller: Caller) -> Study:
        course, shown = self.course, self.demos.usual
        return Study(
            course.layout, self.rows, self.own_demos, shown, caller, course.settings, course.goal
        )

    def _save(self, path: Path) -> None:
        if path.exists():  # The same set with other settings, in one run.
            path = path.with_stem(f"{self.name}-{fresh_name()}")
        try:
            save_guideline(self.guideline, path)
        except StoreError as error:
            shown = self.guideline.model_dump_json(exclude={"framing"})
            log.warning("%s The results will hold this guideline too:\n%s", error, shown)
        else:
            self.file = str(path)
            log.info("%s: guideline saved to %s", self.name, path)

    def _report_shortfalls(self) -> None:
        name, settings = self.name, self.course.settings
        if self._set_aside:
            log.warning(
                "%s: %d training rows set aside, for an absurdly long reference or for being test "
                "rows too",
                *(name, self._set_aside),
            )
        if "train_size" in settings.model_fields_set and len(self.pool) < settings.train_size:
            log.warning("%s has only %d training rows", name, len(self.pool))
        if self.demos.shots < self.shots_asked:
            log.warning(
                "%s: using %d of the %d shots asked for. Its %d training rows cannot give more, "
                "since no row may be shown its own answer.",
                *(name, self.demos.shots, self.shots_asked, len(self.pool)),
            )
