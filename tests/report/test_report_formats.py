import csv
import io
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from reporting import Reported, render
from written_runs import HIGH, LOW, ROWS, SECRET, Task, write_run

from lm_eval_longguide.cli.main import main
from lm_eval_longguide.core.examples import Example
from lm_eval_longguide.report.formats import FORMATS, page

MARKUP = r'=1+1 <img src=x> <script>a()</script> a|b *c* _d_ [e](f) `g` \input{h} $&%#^~ [red]"'
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    @property
    def names(self):
        return {tag for tag, _ in self.tags}


@pytest.fixture
def marked_up(tmp_path):
    rows = [Example(f"input {MARKUP}", (f"reference {MARKUP}",))] * len(LOW)
    guideline = {
        "learned.mg": [f"mg {MARKUP}"],
        "learned.evidence.metrics": [{"name": f"metric {MARKUP}", "definition": MARKUP}],
        "guideline": f"other {MARKUP}",
    }
    answers = [f"answer {MARKUP}"] * len(LOW)
    tasks = Task("none", rows=rows), Task("ocg", HIGH, rows=rows, answers=answers, record=guideline)
    write_run(tmp_path, *tasks, model=MARKUP)
    return tmp_path


@pytest.mark.parametrize("suffix", [suffix[1:] for suffix in FORMATS])
def test_every_format_has_the_score_and_no_key_or_control_character(tmp_path, suffix):
    model = "red\x1b[31m\x9b\u202e\nline"
    for folder, scores in [("a", [12.25] * 6), ("b", HIGH), ("b", LOW)]:
        task = Task("ocg", scores, answers=["\x00\ud83d"] * 6)
        write_run(tmp_path / folder, Task("none"), task, model=model)
    text = render(tmp_path, suffix)
    assert "12.25" in text
    assert SECRET not in text
    assert not re.search("[\x00\x1b\x9b\u202e]", text)


def test_the_terminal_shows_markup_as_it_is(marked_up, capsys):
    assert main(["report", str(marked_up)]) == 0
    assert MARKUP in capsys.readouterr().out


def test_markdown_cells_stay_text(marked_up):
    shown = Page(MarkdownIt().enable(["table", "strikethrough"]).render(render(marked_up, "md")))
    assert MARKUP in shown.texts
    assert "*25.00" in shown.texts
    assert shown.names <= {"h1", "h2", "p", "table", "thead", "tbody", "tr", "th", "td"}


def test_csv_has_no_formulas_and_keeps_negative_numbers(tmp_path):
    write_run(tmp_path, Task("none", HIGH), Task("ocg", LOW), model=MARKUP)
    lines = list(csv.DictReader(io.StringIO(render(tmp_path, "csv"))))
    [gain] = [line for line in lines if line["column"] == "Gain"]
    assert (gain["model"], gain["set"], gain["method"]) == (f"'{MARKUP}", "pumps", "ocg")
    expected = Reported(tmp_path).row("gains")["Gain"]
    assert {key: float(gain[key]) for key in expected} == expected


def test_latex_escapes_every_special_character(marked_up):
    text = render(marked_up, "tex")
    assert r"\textbackslash{}input\{h\} \$\&\%\#\textasciicircum{}\textasciitilde{} {[}red" in text
    assert r"+5.00 $\pm$ 0.94" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_latex_compiles(marked_up):
    render(marked_up, "tex")
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{report}"
    (marked_up / "paper.tex").write_text(paper + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=marked_up, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def assert_text_stays_text(shown):
    for part in ("input", "reference", "answer", "mg", "metric", "other"):
        assert f"{part} {MARKUP}" in shown.texts
    assert not shown.names & {"img", "script", "link", "iframe"}
    assert not any({"src", "href"} & set(attributes) for _, attributes in shown.tags)


def test_html_keeps_text_as_text(marked_up):
    assert_text_stays_text(Page(render(marked_up, "html")))


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
def test_a_browser_builds_the_page_with_its_charts(marked_up):
    render(marked_up, "html")
    command = [
        *(CHROMIUM, "--headless", "--disable-gpu", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--disable-quic"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        *(f"--user-data-dir={marked_up / 'profile'}", "--enable-logging=stderr", "--dump-dom"),
        (marked_up / "report.html").as_uri(),
    ]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120)
    shown = Page(done.stdout)
    assert_text_stays_text(shown)
    assert "CONSOLE" not in done.stderr
    [interval] = [found for _, found in shown.tags if found.get("class") == "interval"]
    # The gain is 5 ± 0.94, on an axis from 0 to 6.
    assert (interval["x1"], interval["x2"]) == ("67.69%", "98.98%")


def test_the_page_is_bounded_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_ANSWERS", 4)
    long = ["word " * 1000] * len(ROWS)
    write_run(tmp_path, Task("none", answers=long), Task("ocg"))
    html = render(tmp_path, "html")
    assert "The first 2 of 6 rows" in html
    assert "Pump 1 leaks" in html
    assert "Pump 2 leaks" not in html
    assert "[... 3800 more characters]" in html
