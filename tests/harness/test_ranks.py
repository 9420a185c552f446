import json
import os
import socket
import sys
from pathlib import Path

import pytest
from running import on_test_rows, run
from scripted import DEMO_CALLS, ROOT


@pytest.mark.slow
def test_two_ranks_divide_the_calls_and_learn_one_guideline(tmp_path, home):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT / "tests")]))
    script = str(Path(__file__).with_name("two_ranks.py"))
    done = run([*launch, script, str(tmp_path)], tmp_path, PYTHONPATH=path)
    assert done.returncode == 0, done.stderr

    def seen(name):
        return [json.loads((tmp_path / f"{name}{rank}.json").read_text()) for rank in (0, 1)]

    ranks = seen("first")
    learned = ranks[0]["record"]
    assert (learned["calls"], learned["answers"]["total"]) == (DEMO_CALLS + 1, 5)
    assert ranks[0]["chunks"] == ranks[1]["chunks"]
    assert all(len(rank["prompts"]) < 0.6 * DEMO_CALLS for rank in ranks)
    tested = [prompt for rank in ranks for prompt in on_test_rows(rank["prompts"])]
    assert len(set(tested)) == 5
    assert all(learned["guideline"] in prompt and "rank 0" in prompt for prompt in tested)
    assert len(list(home.glob("guidelines/*/*"))) == 2, "one for each run, not for each rank"
    assert all(rank["prompts"] == on_test_rows(rank["prompts"]) for rank in seen("resumed"))
