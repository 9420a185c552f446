"""Small real models through the `hf` backend. These show that it runs, not how well."""

import pytest
from running import evaluate, record

pytestmark = pytest.mark.slow
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def on_cpu(name, task="demo_longguide", **options):
    arguments = {"pretrained": str(name), "dtype": "float32"}
    small = {"limit": 2, "batch_size": 8, "device": "cpu"}
    return evaluate("hf", task, {"train_size": 2}, arguments, **small | options)


def test_a_chat_model_learns_and_its_hub_revision_is_reused():
    results = on_cpu(SMOL, apply_chat_template=True)
    first, again = record(results), record(on_cpu(SMOL, apply_chat_template=True))
    assert first["learned"]["evidence"]["metrics"]
    assert first["training_scores"][first["selected"]] > 5
    assert results["results"]["demo_longguide"]["rougeL,none"] > 5
    assert len(first["model"]["weights"]) == 40
    assert (again["calls"], again["calls_reused"]) == (0, first["calls"])
    assert again["learned"] == first["learned"]


def test_an_encoder_decoder_gets_prompts_that_fit():
    results = on_cpu("google/flan-t5-small", num_fewshot=8)
    window = record(results)["window"]
    assert (window["prompt_tokens"], window["demonstrations_dropped"] > 0) == (512, True)
    assert results["results"]["demo_longguide"]["words,none"] > 0


@pytest.fixture
def tiny(tmp_path):
    """Saves a random model, whose template has no system role, always to the same folder."""
    import torch
    from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

    def save(seed):
        tokenizer = AutoTokenizer.from_pretrained(SMOL)
        tokenizer.chat_template = (
            "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('No') }}"
            "{% endif %}{{ m.content }}{% endfor %}"
        )
        torch.manual_seed(seed)
        config = GPT2Config(
            vocab_size=len(tokenizer), n_positions=300, n_embd=8, n_layer=1, n_head=1
        )
        GPT2LMHeadModel(config).save_pretrained(tmp_path / "model")
        tokenizer.save_pretrained(tmp_path / "model")
        return tmp_path / "model"

    return save


def test_local_weights_are_reused_until_they_change_also_in_a_live_object(tiny):
    from lm_eval.models.huggingface import HFLM

    folder = tiny(seed=0)
    assert [record(on_cpu(folder))["calls"] > 0 for _ in range(2)] == [True, False]
    assert record(on_cpu(tiny(seed=1)))["calls_reused"] == 0
    live = HFLM(pretrained=str(folder), device="cpu", batch_size=8)

    def reused():
        return record(evaluate(live, settings={"train_size": 2}, limit=1))["calls_reused"]

    assert (reused(), reused() > 0) == (0, True)
    for weights in live.model.parameters():  # As a step of training would.
        weights.data += 1e-6
    assert reused() == 0


def test_the_guideline_survives_a_template_with_no_system_role(tiny):
    task = "demo_longguide_ocg"
    results = on_cpu(tiny(seed=0), task, apply_chat_template=True, system_instruction="Hi.")
    assert record(results, task)["guideline"] in results["samples"][task][0]["arguments"][0][0]
