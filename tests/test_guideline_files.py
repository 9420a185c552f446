import json
from pathlib import Path

import pytest

from lm_eval_longguide.core.errors import GuidelineError
from lm_eval_longguide.models.journal import read_histories, replies_of
from lm_eval_longguide.store.files import load_guideline, replace_guideline
from lm_eval_longguide.store.home import store_home

FORMATS = Path(__file__).parent / "formats"
SMALLEST = {
    "format_version": 1,
    "set": "demo",
    "selected": "mg_ocg",
    "mg": ["- Clarity: 猫", "- Brevity: b"],
    "ocg": "Short.",
    "prompt": {"instruction": "Do it."},
}


def test_a_failure_that_format_1_stored_is_asked_for_again():
    (history,) = read_histories([FORMATS])
    assert [reply.text for reply in replies_of(history).values()] == ["Top 5: Clarity"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "edit", [{}, {"selected": "MG-OCG"}, {"mg": "- Clarity: 猫\r\n- Brevity: b\n"}]
)
def test_a_file_as_people_edit_and_save_it(tmp_path, encoding, edit):
    text = json.dumps(SMALLEST | edit, indent=1, ensure_ascii=False)
    (tmp_path / "g.json").write_text(text, encoding=encoding, newline="\r\n")
    guideline = load_guideline(tmp_path / "g.json", "demo")
    assert guideline.arms[guideline.selected].text == "- Clarity: 猫\n- Brevity: b\nShort."


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "not valid JSON"),
        (b'{"format_version": 1,', "line 1"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"ocg": "caf\xe9"}', "Save it as UTF-8"),
        ([1], "neither a guideline file"),
        ({"configs": {"gsm8k": {"metadata": {}}}}, "no guideline for demo"),
        (SMALLEST | {"set": "cnn"}, "only for cnn"),
        (SMALLEST | {"format_version": 3}, "Upgrade"),
        (
            SMALLEST | {"format_version": 2, "selected": "mg", "selcted": "ocg"},
            "selcted is misspelt",
        ),
        (SMALLEST | {"ogc": "x"}, "ogc"),
        (SMALLEST | {"selected": "best"}, "selected"),
        (SMALLEST | {"mg": []}, "lacks that text"),
        (SMALLEST | {"mg": 0}, "mg"),
        (SMALLEST | {"ocg": "Smile \ud83d"}, "half a character"),
        (SMALLEST | {"framing": {"demonstrations": [{"input": "a", "references": []}]}}, "needs a"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, message):
    path = tmp_path / "g.json"
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(GuidelineError, match=message) as caught:
        load_guideline(path, "demo")
    assert str(path) in str(caught.value)


def test_a_folder_is_searched_by_set_and_never_guessed_from(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(SMALLEST))
    (tmp_path / "b.json").write_text(json.dumps(SMALLEST | {"set": "cnn", "ocg": "News."}))
    assert load_guideline(tmp_path, "cnn").ocg == "News."
    (tmp_path / "c.json").write_text(json.dumps(SMALLEST | {"ocg": "Other."}))
    with pytest.raises(GuidelineError, match="2 different guidelines"):
        load_guideline(tmp_path, "demo")


def test_other_json_files_in_a_folder_are_passed_over(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(SMALLEST))
    (tmp_path / "report.json").write_text(json.dumps({"format_version": 1, "tables": []}))
    (tmp_path / "rows.json").write_text("[]")
    assert load_guideline(tmp_path).ocg == "Short."


def test_other_framing_makes_another_guideline_except_for_a_task(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(SMALLEST))
    (tmp_path / "b.json").write_text(json.dumps(SMALLEST | {"framing": {"max_tokens": 9}}))
    assert load_guideline(tmp_path, "demo", usable=bool).ocg == "Short."
    with pytest.raises(GuidelineError, match="2 different guidelines"):
        load_guideline(tmp_path)


def test_runs_of_different_arms_are_not_taken_for_each_other(tmp_path):
    for arm in ("none", "ocg"):
        content = SMALLEST | {"selected": None, "provenance": {"methods": [arm]}}
        (tmp_path / f"{arm}.json").write_text(json.dumps(content))
    with pytest.raises(GuidelineError, match="2 different guidelines"):
        load_guideline(tmp_path)


def test_a_private_file_and_its_copy_stay_private(tmp_path):
    (path := tmp_path / "g.json").write_text(json.dumps(SMALLEST))
    path.chmod(0o600)
    replace_guideline(load_guideline(path), path)
    (copy,) = (store_home() / "replaced").iterdir()
    assert [file.stat().st_mode & 0o777 for file in (path, copy)] == [0o600, 0o600]


def test_the_first_file_of_format_1_opens():
    assert load_guideline(FORMATS / "guideline_v1.json", "demo").mg
