"""BERTScore F1, from 0 to 100, by the functions of the `bert-score` package.

That package is an extra and brings torch with it, so both are imported only where they are used.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from lm_eval_longguide.core.errors import SettingsError
from lm_eval_longguide.core.hashing import fingerprint

DEFAULT_ENCODER = "bert-base-multilingual-cased"

# About 1.4 million reference tokens with the default encoder.
_CACHE_BYTES = 2 * 2**30
_ROWS_AT_ONCE = 64
# On a CPU, a larger batch loses more to padding than it gains.
_TEXTS_AT_ONCE = 8
# For an encoder that states no limit at all, since attention grows with the square of the length.
_DEFAULT_MAX_TOKENS = 512
# The hub has moved the models that the package knows by a bare name to these owners.
_OWNERS = {"albert", "distilbert", "FacebookAI", "google-bert", "google-t5", "xlnet"}


class _Row(NamedTuple):
    answer: str
    references: tuple[str, ...]


class _Encoded(NamedTuple):
    vectors: Any
    """One for each token. Half precision halves the cache and moves a score by under 0.01."""
    weights: Any


class BertScorer:
    """Loads its encoder at once, so that a bad name fails before any model call is paid for."""

    def __init__(self, encoder: str = DEFAULT_ENCODER) -> None:
        try:
            import bert_score  # noqa: F401
        except ImportError as error:
            raise SettingsError(
                f"BERTScore needs the bertscore extra ({error}). "
                'In the lm_eval_longguide source folder, run: pip install ".[bertscore]"'
            ) from error
        try:
            self._encoder = _Encoder(encoder)
        except Exception as error:  # The loaders' errors share no narrower class.
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            raise SettingsError(
                f"Cannot load the BERTScore encoder {encoder!r}: {reason}"
            ) from error
        self.signature = (
            f"bertscore:f1,{self._encoder.name},layer{self._encoder.layer},"
            f"max{self._encoder.max_tokens},no-idf,no-rescale,best-ref|v1"
        )
        self._references = _ReferenceCache()
        self._scores: dict[str, float] = {}

    def score(self, answers: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
        """Each answer's F1 against the best of its references; 0 where either side is empty."""
        rows = [
            _Row(_clean(answer), tuple(sorted({_clean(text) for text in texts})))
            for answer, texts in zip(answers, references, strict=True)
        ]
        new = [row for row in dict.fromkeys(rows) if fingerprint(row) not in self._scores]
        self._references.protect(text for row in rows for text in row.references)
        with tqdm(total=len(new), desc="BERTScore", delay=2) as progress:
            for start in range(0, len(new), _ROWS_AT_ONCE):
                batch = new[start : start + _ROWS_AT_ONCE]
                self._score_batch(batch)
                progress.update(len(batch))
        return [self._scores[fingerprint(row)] for row in rows]

    def _score_batch(self, rows: Sequence[_Row]) -> None:
        wanted = dict.fromkeys(text for row in rows for text in row.references)
        kept = self._references.find(wanted)
        fresh = self._encoder.encode(text for text in wanted if text not in kept)
        self._references.add(fresh)
        references = kept | fresh
        answers = self._encoder.encode(row.answer for row in rows)
        for row in rows:
            scores = [
                _f1(answers[row.answer], references[text])
                for text in row.references
                if row.answer in answers and text in references
            ]
            self._scores[fingerprint(row)] = max(scores, default=0.0)


class _ReferenceCache:
    """When full, it drops only what the current call has no use for.

    Every arm reads the references in the same order. Dropping the least recently used would
    lose each one just before its next turn, in a set that is too large to fit.
    """

    def __init__(self) -> None:
        self._kept: dict[str, _Encoded] = {}
        self._spare: list[str] = []
        self._bytes = 0

    def protect(self, texts: Iterable[str]) -> None:
        needed = set(texts)
        self._spare = [text for text in reversed(self._kept) if text not in needed]

    def find(self, texts: Iterable[str]) -> dict[str, _Encoded]:
        return {text: self._kept[text] for text in texts if text in self._kept}

    def add(self, fresh: Mapping[str, _Encoded]) -> None:
        for text, encoded in fresh.items():
            size = encoded.vectors.nbytes
            while self._spare and self._bytes + size > _CACHE_BYTES:
                self._bytes -= self._kept.pop(self._spare.pop()).vectors.nbytes
            if self._bytes + size <= _CACHE_BYTES:
                self._kept[text] = encoded
                self._bytes += size


class _Encoder:
    """Stays on the CPU: the model under test may fill the GPU, before or after this loads."""

    def __init__(self, encoder: str) -> None:
        import torch
        from bert_score.utils import get_model, model2layers
        from transformers import AutoConfig

        source, short_name, self.name = _locate(encoder)
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        self.layer: int = model2layers.get(short_name, config.num_hidden_layers)
        # Loading can draw random weights, which would change what the model under test samples.
        with torch.random.fork_rng(devices=[]):
            name = source if "t5" in config.model_type else _NotT5(source)
            self._model = get_model(name, self.layer).float()
        self._tokenizer = _load_tokenizer(source)
        self.max_tokens = _max_tokens(self._tokenizer, self._model)
        self._tokenizer.model_max_length = self.max_tokens
        # The package's weights without idf: 1 for every token but the two that frame a text.
        frame = (self._tokenizer.cls_token_id, self._tokenizer.sep_token_id)
        self._weights = defaultdict(lambda: 1.0, dict.fromkeys(frame, 0.0))
        # Some models load and then cannot encode, such as those without a padding token.
        self.encode(["a"])

    def encode(self, texts: Iterable[str]) -> dict[str, _Encoded]:
        """Leaves out the texts that have no tokens. The package crashes on an empty one."""
        from bert_score.utils import get_bert_embedding, sent_encode

        lengths = {text: len(sent_encode(self._tokenizer, text)) for text in texts if text}
        frame = self._tokenizer.num_special_tokens_to_add()
        ordered = sorted(
            (text for text in lengths if lengths[text] > frame), key=lengths.__getitem__
        )
        encoded = {}
        for start in range(0, len(ordered), _TEXTS_AT_ONCE):
            batch = ordered[start : start + _TEXTS_AT_ONCE]
            vectors, _, weights = get_bert_embedding(
                batch, self._model, self._tokenizer, self._weights, device="cpu"
            )
            # Only directions count, and unit vectors cannot overflow in half precision.
            vectors = vectors / vectors.norm(dim=-1, keepdim=True)
            for i, text in enumerate(batch):
                end = lengths[text]
                encoded[text] = _Encoded(vectors[i, :end].half(), weights[i, :end].half())
        return encoded


class _NotT5(str):
    """The package loads any name with "t5" in it as T5, so `test5/bert` gets random weights."""

    def __contains__(self, part: object) -> bool:
        return part != "t5" and str(part) in str(self)


def _locate(encoder: str) -> tuple[str, str, str]:
    """What to load, the name that the package may know it by, and its name in the signature."""
    folder = Path(encoder).expanduser().resolve()
    if encoder and (folder / "config.json").is_file():
        # Two folders can share a name, and one encoder can have a different path on each machine.
        return str(folder), folder.name, f"{folder.name}@{_digest(folder)}"
    if encoder.startswith((".", "~")) or Path(encoder).is_absolute():
        raise FileNotFoundError("it is not a folder with a config.json")
    owner, _, bare = encoder.partition("/")
    name = bare if owner in _OWNERS else encoder
    return encoder, name, name


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in {".bin", ".json", ".model", ".safetensors", ".txt"} and path.is_file():
            with path.open("rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
    return digest.hexdigest()[:12]


def _load_tokenizer(source: str) -> Any:
    from bert_score.utils import get_tokenizer
    from transformers import AutoTokenizer, GPT2Tokenizer, RobertaTokenizer

    tokenizer = get_tokenizer(source)
    # Without its files, transformers 5 makes a tokenizer to which every word is unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise FileNotFoundError("its tokenizer files are missing")
    if isinstance(tokenizer, GPT2Tokenizer | RobertaTokenizer):
        # The package asks for the space with each text. Transformers 5 heeds it only on loading.
        return AutoTokenizer.from_pretrained(source, use_fast=False, add_prefix_space=True)
    return tokenizer


def _max_tokens(tokenizer: Any, model: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", 0)
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    if padding is not None:
        positions -= padding + 1  # RoBERTa counts positions from after its padding token.
    # "No limit" is written as 1e30 by tokenizers, and as -1 by some models.
    limits = [int(limit) for limit in (tokenizer.model_max_length, positions) if 0 < limit < 10**9]
    return min(limits, default=_DEFAULT_MAX_TOKENS)


def _clean(text: str) -> str:
    # Half of a surrogate pair, as a cut-off JSON reply can hold, crashes the tokenizers.
    return text.encode(errors="ignore").decode().strip()


def _f1(answer: _Encoded, reference: _Encoded) -> float:
    from bert_score.utils import greedy_cos_idf

    _, _, f1 = greedy_cos_idf(*_batch_of_one(reference), *_batch_of_one(answer))
    return min(100.0, max(0.0, 100 * float(f1)))


def _batch_of_one(encoded: _Encoded) -> tuple[Any, Any, Any]:
    # The package divides in place, so it must get copies, which the change of precision makes.
    vectors, weights = encoded.vectors.float()[None], encoded.weights.float()[None]
    return vectors, weights.new_ones(weights.shape), weights
