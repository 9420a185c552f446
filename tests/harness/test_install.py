"""Each way of installing, in an environment that borrows only our dependencies."""

import shutil
import sys
import sysconfig
import venv
from importlib.metadata import PackageNotFoundError, requires

import pytest
from packaging.requirements import Requirement
from running import run
from scripted import ROOT

LOAD_DEMO = """
from lm_eval.tasks import TaskManager
manager = TaskManager(include_defaults=False)
name = "demo_longguide"
print(manager.all_tasks and len(manager.load(name)["tasks"][name].eval_docs))
"""


def output(arguments, cwd, **environment):
    done = run([str(argument) for argument in arguments], cwd, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "editable", "git"])
def test_the_harness_finds_the_tasks_until_we_are_uninstalled(way, tmp_path):
    source = tmp_path / "source"
    for name in ("lm_eval_longguide", "task_configs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip, offline = [python, "-m", "pip"], ["--no-deps", "--no-build-isolation", "--no-index"]

    if way == "wheel":
        output([*pip, "wheel", *offline, source], tmp_path)
        target = list(tmp_path.glob("*.whl"))
    elif way == "git":
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
            output(["git", *step], source)
        target = [f"git+{source.as_uri()}"]
    else:
        target = ["--editable", source]
    output([*pip, "install", *offline, "--ignore-installed", *target], tmp_path)
    if way != "editable":
        shutil.rmtree(source)

    assert output([python, "-c", LOAD_DEMO], tmp_path) == "12"
    output([*pip, "uninstall", "--yes", "lm_eval_longguide"], tmp_path)
    assert [path.name for path in packages.rglob("*") if path.is_file()] == ["borrowed.pth"]
    assert output([python, "-c", LOAD_DEMO], tmp_path) == "[]"


def test_the_hook_can_be_turned_off(tmp_path):
    assert output([sys.executable, "-c", LOAD_DEMO], tmp_path, LONGGUIDE_NO_DISCOVERY="1") == "[]"


def test_python_starts_with_only_the_hook_loaded(tmp_path):
    listing = [sys.executable, "-c", "import sys; print(*sys.modules)"]
    loaded = set(output(listing, tmp_path).split())
    assert "lm_eval_longguide.harness.discovery" in loaded
    assert not loaded & {"lm_eval", "pydantic", "logging", "lm_eval_longguide.harness.internals"}


@pytest.mark.skipif(sys.version_info < (3, 15), reason="Python 3.14 has no .start files")
def test_the_hook_starts_without_a_deprecated_import_line(tmp_path):
    trace = run([sys.executable, "-v", "-c", "pass"], tmp_path).stderr
    assert "lm_eval_longguide.pth are suppressed" in trace


def test_an_api_user_needs_no_torch():
    seen, pending = set(), [("lm_eval_longguide", "")]
    while pending:
        name, extra = pending.pop()
        seen.add((name, extra))
        try:
            requirements = [Requirement(line) for line in requires(name) or []]
        except PackageNotFoundError:
            continue
        for wanted in requirements:
            if not wanted.marker or wanted.marker.evaluate({"extra": extra}):
                pending += {(wanted.name, option) for option in ("", *wanted.extras)} - seen
    names = {name for name, _ in seen}
    assert {"datasets", "tenacity"} <= names
    assert not names & {"torch", "transformers"}
