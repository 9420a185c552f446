import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from reporting import Reported
from written_runs import HIGH, ROWS, Task, write_run

from lm_eval_longguide.core.examples import Example

REFERENCES = [row.references[0] for row in ROWS]
RAMBLING = "Well. Let me tell you all about this pump."


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request["messages"][-1]["content"]
        self.server.prompts.append(prompt)
        message = {"role": "assistant", "content": self.server.reply(prompt)}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("LONGGUIDE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(ThreadingHTTPServer, "request_queue_size", 64)
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        server.prompts = []
        server.reply = lambda text: json.dumps(
            {"Clarity": 5, "Brevity": 1 if RAMBLING in text else 4}
        )
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.options = "--judge-model", "rater", "--judge-url", server.url
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def values(row, *columns):
    return pytest.approx([row[column]["value"] for column in columns], abs=1e-4)


def test_lengths_are_compared_with_the_references(tmp_path):
    # Two match, one is a word too long but inside the OCG, and three are far too long.
    mixed = [*REFERENCES[:2], "We sealed the pump.", *[RAMBLING] * 3]
    write_run(tmp_path, Task("none", answers=mixed), Task("ocg", answers=REFERENCES))
    none, ocg = Reported(tmp_path).rows("properties")
    columns = "Length", "Reference", "Length kept %", "Sentences kept %", "In OCG %"
    assert values(none, *columns) == [37 / 6, 3, 100 / 3, 50, 50]
    assert values(ocg, *columns, "Avg. JS") == [3, 3, 100, 100, 100, 0]
    # The divergences of (1/3, 2/3) and of (1/2, 1/2) from (1, 0).
    assert values(none, "Avg. JS") == [(0.45915 + 0.31128) / 2]


def test_unspaced_scripts_are_measured_in_characters(tmp_path):
    rows = [Example("A cat.", ("猫がいる。",))] * 6
    write_run(tmp_path, Task("none", rows=rows, answers=["猫はcat。"] * 6))
    assert values(Reported(tmp_path).row("properties"), "Length", "Reference") == [5, 4]


@pytest.fixture
def arms(tmp_path):
    no_mg = {"learned.mg": [], "learned.evidence.metrics": []}
    write_run(tmp_path, Task("none", answers=[RAMBLING] * 6, record=no_mg))
    write_run(tmp_path, Task("mg", HIGH, answers=REFERENCES))
    return tmp_path


def test_a_judge_rates_all_arms_on_the_mgs_metrics_and_each_text_once(arms, server, capsys):
    report = Reported(arms, *server.options)
    found = {(row["Method"], row["Property"]): row for row in report.rows("judged")}
    assert values(found["none", "Brevity"], "JS", "Kept %") == [1, 0]
    assert values(found["none", "Clarity"], "JS", "Kept %") == [0, 100]
    assert values(found["mg", "Brevity"], "JS", "Kept %") == [0, 100]
    assert values(report.row("properties", Method="none"), "Avg. JS, judged") == [3 / 4]
    assert "up to 12 calls" in capsys.readouterr().err
    assert len(server.prompts) == 12


def test_ratings_are_reused_after_a_check_or_when_asked(arms, server):
    first = Reported(arms, *server.options)
    server.prompts.clear()
    assert Reported(arms, *server.options, "--reuse").rows("judged") == first.rows("judged")
    assert not server.prompts
    Reported(arms, *server.options)
    assert len(server.prompts) == 3


def test_an_unread_rating_never_becomes_a_number(arms, server):
    server.reply = lambda _: '{"Clarity": 5}'
    report = Reported(arms, *server.options)
    unread = report.row("judged", Method="mg", Property="Brevity")
    assert (unread["JS"], unread["Answers rated"]) == (None, {"value": 0})
    assert report.row("properties", Method="mg")["Avg. JS, judged"] is None


def test_without_an_mg_the_judge_is_not_called(tmp_path, server):
    write_run(
        tmp_path, Task("ocg", record={"learned.mg": [], "learned.evidence.why_no_mg": "of x"})
    )
    assert "no MG for pumps" in Reported(tmp_path, *server.options).notes
    assert not server.prompts


def test_reads_what_the_harness_really_writes(tmp_path, server):
    server.reply = lambda text: "Replaced the valve." if "must have" in text else RAMBLING
    command = [
        *(sys.executable, "-m", "lm_eval", "--model", "local-chat-completions"),
        *("--model_args", f"model=scripted,base_url={server.url}/chat/completions"),
        *("--tasks", "demo_longguide_none,demo_longguide_ocg", "--apply_chat_template"),
        *("--limit", "5", "--log_samples", "--output_path", str(tmp_path / "out" / "run.json")),
    ]
    subprocess.run(command, check=True, capture_output=True)
    report = Reported(tmp_path / "out")
    assert report.row("gains", Model="scripted")["Verdict"] == "better"
    assert [row["Length"]["value"] for row in report.rows("properties")] == [9, 3]
    assert not report.notes
