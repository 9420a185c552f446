"""Prompts are fitted by us wherever the harness or a server would cut them."""

import pytest
from running import ScriptedLM, evaluate, own_set, record
from scripted import METRICS, MG_MARK, OCG_MARK, Script, step_of

from lm_eval_longguide.core.arm import NO_GUIDELINE
from lm_eval_longguide.core.errors import WindowError
from lm_eval_longguide.core.text import estimate_tokens

METHODS = ["none", "mg", "ocg", "mg_ocg", "paper"]


def article(name, words):
    return " ".join(f"{name}w{number}" for number in range(words))


def long_set(folder, method="paper", longest=4000, **prompt):
    train = [(article(f"t{n}", 150 if n else longest), "A short note.") for n in range(6)]
    test = [(article(f"q{size}", size), "A note.") for size in (10, 400, 3000)]
    return own_set(folder, train, test, method, **prompt)


def overflowing(lm):
    return [p for p, kwargs in lm.calls if len(p.split()) + kwargs["max_gen_toks"] > lm.max_length]


def test_demonstrations_go_first_then_the_input_and_never_the_guideline(tmp_path, logged):
    lm = ScriptedLM(max_length=1024)
    results = evaluate(lm, [long_set(tmp_path, "mg_ocg", longest=150)], num_fewshot=3)
    short, medium, long = (own["arguments"][0][0] for own in results["samples"]["own_mg_ocg"])
    assert {short, medium, long} == set(lm.prompts[-3:])
    assert not overflowing(lm)
    assert [prompt.count("Input:") for prompt in (short, medium, long)] == [4, 2, 1]
    assert article("q400", 400) in medium
    assert f"{article('q3000', 590)} " in long
    assert "[...]" in long
    for prompt in (short, medium, long):
        assert prompt.startswith("Do the task.")
        assert record(results, "own_mg_ocg")["guideline"] in prompt
    window = record(results, "own_mg_ocg")["window"]
    assert (window["inputs_shortened"], window["demonstrations_dropped"]) == (1, 5)
    assert "5 demonstrations dropped, 1 inputs shortened" in logged()


def test_arms_that_run_apart_see_the_same_input(tmp_path):
    seen = set()
    for method in METHODS:
        lm = ScriptedLM(max_length=1024)
        results = evaluate(lm, [long_set(tmp_path, method)], num_fewshot=3)
        learned = record(results, f"own_{method}")
        bare = (
            results["samples"][f"own_{method}"][-1]["arguments"][0][0]
            .replace(f"{learned['guideline']}\n\nOutput:", "Output:")
            .replace("\n", "")
        )
        seen.add((bare, learned["inputs_sha256"]))
        assert not overflowing(lm)
    assert len(seen) == 1


def test_a_guideline_over_its_usual_room_shortens_the_input_of_every_arm(tmp_path):
    wordy = "\n".join(f"- {name}: {article('g', 80)}" for name in METRICS)
    lm = ScriptedLM(Script(replies={"write": wordy + "\n"}), max_length=1024)
    results = evaluate(lm, [long_set(tmp_path, method) for method in METHODS])
    assert not overflowing(lm)
    assert record(results, "own_none")["window"]["guideline_tokens"] > 330
    assert len({record(results, f"own_{method}")["inputs_sha256"] for method in METHODS}) == 1


def test_an_mg_that_fills_the_window_is_not_used(tmp_path, logged):
    wordy = "\n".join(f"- {name}: {article('g', 45)}" for name in METRICS)
    lm = ScriptedLM(Script(replies={"write": wordy}), max_length=500)
    results = evaluate(lm, [long_set(tmp_path)], gen_kwargs={"max_gen_toks": 250})
    assert list(record(results, "own_paper")["training_scores"]) == ["none", "ocg"]
    assert "leaves no room for an input" in logged()


def test_a_conversation_keeps_its_end(tmp_path):
    lm = ScriptedLM(max_length=1024)
    evaluate(lm, [long_set(tmp_path, "none", keep="end")])
    assert "Input:\n[...] q3000w" in max(lm.prompts, key=len)
    assert "q3000w2999" in max(lm.prompts, key=len)


def test_a_window_too_small_for_any_input_is_refused_before_any_call(tmp_path):
    lm = ScriptedLM(max_length=40)
    with pytest.raises(WindowError, match="max_length"):
        evaluate(lm, [long_set(tmp_path)])
    assert not lm.calls


def test_a_chat_api_is_fitted_only_to_a_window_that_the_user_gave(server, tmp_path):
    task = long_set(tmp_path)
    assert record(evaluate(server, [task]), "own_paper")["window"]["prompt_tokens"] is None
    assert any(article("q3000", 3000) in prompt for prompt in server.prompts())
    learning = [prompt for prompt in server.prompts() if step_of(prompt) != "answer"]
    assert 2800 < max(map(estimate_tokens, learning)) <= 3000

    server.requests.clear()
    evaluate(server, [task], model_args={"max_length": 2048})
    assert all(estimate_tokens(r["text"]) + r["max_tokens"] < 2048 for r in server.requests)


@pytest.mark.slow
def test_local_completions_never_cuts_three_cnn_demonstrations(paper_data, server):
    from transformers import AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    server.decode = AutoTokenizer.from_pretrained(name).decode
    arguments = {
        "model": name,
        "base_url": f"{server.url}/completions",
        "tokenizer_backend": "huggingface",
        "num_concurrent": 4,
    }
    task = "cnn_longguide_mg_ocg"
    results = evaluate(
        "local-completions", task, {"train_size": 5}, arguments, num_fewshot=3, limit=8
    )
    assert all(
        prompt.startswith(("Task: Summarize", "Summarize the")) for prompt in server.prompts()
    )
    assert all(MG_MARK in prompt and OCG_MARK in prompt for prompt in server.prompts()[-8:])
    assert record(results, task)["window"]["demonstrations_dropped"] > 8


@pytest.mark.slow
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_the_estimate_is_never_under_a_real_tokenizers_count(paper_data, name):
    from lm_eval.tasks import TaskManager
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    for task in TaskManager(include_defaults=False).load("longguide_none")["tasks"].values():
        for row in task.task.train:
            text = NO_GUIDELINE.messages(task.task.layout, row)[0].content + row.references[0]
            assert estimate_tokens(text) >= len(tokenizer.encode(text))
