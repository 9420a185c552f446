"""Makes the stock `lm_eval` command find our tasks.

No release of the harness looks for tasks in other packages. So `discovery.start` (on Python 3.14,
`discovery.pth`) calls `install` at every start, and this module must import nothing that Python has
not loaded by then.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

OPT_OUT = "LONGGUIDE_NO_DISCOVERY"


class _Hook:
    """Waits for the import of `lm_eval.tasks`, and then adds our tasks to its index."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "lm_eval.tasks":
            return None
        specs = (
            finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self
        )
        spec = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_extend(module: ModuleType) -> None:
            execute(module)
            from lm_eval_longguide.harness.index import extend_index

            extend_index()

        spec.loader.exec_module = execute_and_extend  # type: ignore[method-assign]
        return spec


def install() -> None:
    opted_out = os.environ.get(OPT_OUT, "") not in ("", "0")
    if not opted_out and not any(isinstance(finder, _Hook) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Hook())


def __getattr__(name: str) -> str:
    """`TASK_FOLDER` is for --include_path, where the hook cannot run."""
    if name != "TASK_FOLDER":
        raise AttributeError(name)
    from lm_eval_longguide.harness.index import folder_of_every_task

    return str(folder_of_every_task())
