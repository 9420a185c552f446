"""BERTScore against the package's own results, mostly on tiny encoders with random weights."""

import json
import shutil
import string
import subprocess
import sys
from pathlib import Path

import bert_score
import pytest
import torch
import transformers

from lm_eval_longguide.core.errors import SettingsError
from lm_eval_longguide.metrics import bertscore
from lm_eval_longguide.metrics.bertscore import DEFAULT_ENCODER, BertScorer

ANSWERS = ["the cat sat", "a dog ran far away", "猫が座った", "rain"]
REFERENCES = [["a cat sat down"], ["it snows", "a dog ran away", "no"], ["犬が座る"], ["sun", "ra"]]
WIDTH = 16
MAX_TOKENS = 32


def build(folder: Path, kind: str = "bert", *, layers: int = 2, seed: int = 0) -> str:
    """An encoder with one token for each letter, whose tokenizer states no maximum length."""
    folder.mkdir(parents=True)
    if kind == "bert":
        letters = string.ascii_lowercase + "猫犬座がったる"
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
        words += [f"##{letter}" for letter in letters]
        (folder / "vocab.txt").write_text("\n".join(words), encoding="utf-8")
        (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    else:
        words = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *string.ascii_lowercase]
        (folder / "vocab.json").write_text(json.dumps({word: i for i, word in enumerate(words)}))
        (folder / "merges.txt").write_text("#version: 0.2\n")
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(words),
        hidden_size=WIDTH,
        intermediate_size=WIDTH,
        num_attention_heads=2,
        num_hidden_layers=layers,
        max_position_embeddings=MAX_TOKENS + (2 if kind == "roberta" else 0),
        initializer_range=0.2,  # Large enough for each layer to change the scores.
    )
    torch.manual_seed(seed)
    # Published encoders are saved so, without the pooler that loading then draws at random.
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    return str(folder)


def from_package(encoder, answers=ANSWERS, references=REFERENCES, *, layer=2, **tokenizer):
    """`bert_score.score`, after writing into the folder the settings that it cannot do without."""
    settings = {"model_max_length": MAX_TOKENS, **tokenizer}
    transformers.AutoTokenizer.from_pretrained(encoder, **settings).save_pretrained(encoder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(encoder)  # The package takes a path with "t5" anywhere in it for T5.
        f1 = bert_score.score(answers, references, model_type="./", num_layers=layer, device="cpu")[
            2
        ]
    return pytest.approx((100 * f1).tolist(), abs=0.01)


@pytest.fixture
def encoder(tmp_path):
    return build(tmp_path / "tiny")


@pytest.fixture
def scorer(encoder):
    return BertScorer(encoder)


@pytest.fixture
def batches(scorer, monkeypatch):
    """The batches of texts that reach the scorer's encoder."""
    seen = []
    embed = bert_score.utils.get_bert_embedding

    def record(texts, *args, **options):
        seen.append(list(texts))
        return embed(texts, *args, **options)

    monkeypatch.setattr(bert_score.utils, "get_bert_embedding", record)
    return seen


def take(batches):
    texts = sorted(text for batch in batches for text in batch)
    batches.clear()
    return texts


def test_agrees_with_the_package(scorer, encoder):
    assert scorer.score(ANSWERS, REFERENCES) == from_package(encoder)


def test_many_rows_are_batched_and_keep_their_order(scorer, encoder, batches):
    answers = [
        f"{a} {b * (i % 9 + 1)}" for i, a in enumerate(string.ascii_lowercase) for b in "xyz"
    ]
    references = [[f"the {answer}"] for answer in reversed(answers)]
    scores = scorer.score(answers, references)
    assert len(batches) < len(answers) / 3
    assert scores == from_package(encoder, answers, references)


@pytest.mark.parametrize("nothing", ["", " \n\t", "\u3000", "\u200b", "\x00\ufffd", "\ud83d"])
def test_an_empty_side_scores_zero_and_spares_the_other_rows(scorer, nothing, capsys):
    answers = [nothing, "cat", nothing, "cat", "cat"]
    references = [["cat"], [nothing], [nothing], [], [nothing, "cat"]]
    assert scorer.score(answers, references) == [0, 0, 0, 0, pytest.approx(100)]
    assert "Warning" not in capsys.readouterr().err


def test_no_rows(scorer):
    assert scorer.score([], []) == []


def test_rows_must_pair_up(scorer):
    with pytest.raises(ValueError, match="shorter"):
        scorer.score(["a", "b"], [["a"]])


def test_roberta_gets_its_prefix_space(tmp_path):
    encoder = build(tmp_path / "tiny", "roberta")
    rows = ["cat sat", "dog"], [["the cat"], ["a dog ran"]]
    scores = BertScorer(encoder).score(*rows)
    assert scores == from_package(encoder, *rows, add_prefix_space=True)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_long_text_is_cut_to_the_positions_of_the_encoder(tmp_path, kind):
    encoder = build(tmp_path / "tiny", kind)
    rows = ["the cat sat " * 100], [["a dog ran far " * 100]]
    scores = BertScorer(encoder).score(*rows)
    assert scores == from_package(encoder, *rows, add_prefix_space=True)


def test_a_later_arm_scores_only_its_new_answers(scorer, encoder, batches):
    scorer.score(ANSWERS, REFERENCES)
    assert take(batches) == sorted(ANSWERS + [text for row in REFERENCES for text in row])
    second = [*ANSWERS[:2], "犬", "sunny"]
    scores = scorer.score(second, REFERENCES)
    assert take(batches) == ["ra", "sun", "sunny", "犬", "犬が座る"]
    assert scores == from_package(encoder, second)


def test_the_same_answer_is_scored_anew_against_other_references(scorer):
    assert scorer.score(["cat"], [["dog"]])[0] < 99
    assert scorer.score(["cat"], [["cat"]]) == [pytest.approx(100)]


@pytest.mark.parametrize(("name", "layer"), [("bert-base-uncased", 9), ("mine", 10)])
def test_a_known_name_uses_its_tuned_layer_and_any_other_its_last(tmp_path, name, layer):
    encoder = build(tmp_path / name, layers=10)
    scorer = BertScorer(encoder)
    assert f",layer{layer}," in scorer.signature
    assert scorer.score(ANSWERS, REFERENCES) == from_package(encoder, layer=layer)


@pytest.mark.parametrize(
    ("hub_id", "name"),
    [
        ("google-bert/bert-base-multilingual-cased", DEFAULT_ENCODER),
        ("FacebookAI/roberta-base", "roberta-base"),
        ("microsoft/deberta-xlarge-mnli", "microsoft/deberta-xlarge-mnli"),
        ("someone/roberta-base", "someone/roberta-base"),
    ],
)
def test_only_the_official_owner_is_dropped_from_a_name(hub_id, name):
    assert bertscore._locate(hub_id) == (hub_id, name, name)


def test_the_signature_follows_the_weights_and_not_the_path(scorer, encoder, tmp_path):
    copy = shutil.copytree(encoder, tmp_path / "copy" / "tiny")
    other = build(tmp_path / "other" / "tiny", seed=1)
    assert BertScorer(str(copy)).signature == scorer.signature != BertScorer(other).signature
    assert scorer.signature.startswith("bertscore:f1,tiny@")
    assert scorer.signature.endswith(",layer2,max32,no-idf,no-rescale,best-ref|v1")


def test_t5_in_a_path_does_not_make_the_encoder_t5(tmp_path):
    encoder = build(tmp_path / "test5" / "tiny")
    assert BertScorer(encoder).score(ANSWERS, REFERENCES) == from_package(encoder)


def test_weights_saved_in_half_precision_score_in_full(encoder):
    model = transformers.AutoModel.from_pretrained(encoder).bfloat16()
    model.save_pretrained(encoder)
    scores = BertScorer(encoder).score(ANSWERS, REFERENCES)
    model.float().save_pretrained(encoder)
    assert scores == from_package(encoder)


def test_loading_leaves_the_random_state_alone(encoder):
    before = torch.get_rng_state()
    BertScorer(encoder)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("lost", ["config.json", "model.safetensors", "vocab.txt"])
def test_an_encoder_that_cannot_load_is_named(encoder, lost):
    Path(encoder, lost).unlink()
    with pytest.raises(SettingsError, match="Cannot load the BERTScore encoder") as caught:
        BertScorer(encoder)
    assert repr(encoder) in str(caught.value)


def test_a_missing_extra_gives_the_install_command(encoder, monkeypatch):
    monkeypatch.setitem(sys.modules, "bert_score", None)
    with pytest.raises(SettingsError, match=r'pip install "\.\[bertscore\]"'):
        BertScorer(encoder)


def test_importing_the_module_does_not_import_torch():
    code = f"import sys, {bertscore.__name__}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_the_default_encoder_agrees_with_the_package():
    answers = ["Amanda will bring Jerry cookies.", "明日は雨が降るでしょう。", "株価が急落した。"]
    japanese = ["明日の天気は雨の予報です。"]
    references = [["It is late.", "Amanda baked cookies for Jerry."], japanese, japanese]
    scorer = BertScorer()
    *scores, empty = scorer.score([*answers, ""], [*references, japanese])
    f1 = bert_score.score(answers, references, model_type=DEFAULT_ENCODER, device="cpu")[2]
    assert scores == pytest.approx((100 * f1).tolist(), abs=0.01)
    assert scores[1] > scores[2] > empty == 0
    assert scorer.signature == (
        "bertscore:f1,bert-base-multilingual-cased,layer9,max512,no-idf,no-rescale,best-ref|v1"
    )
