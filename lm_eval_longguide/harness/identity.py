"""Which model is answering, and whether that can be checked."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lm_eval_longguide.harness.internals import Evaluation
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.model import Identity

# Only these reach a file or a log line: the other model_args may hold keys, as may a URL.
_PUBLIC = (
    *("model", "pretrained", "revision", "peft", "delta", "gguf_file", "dtype", "quantization"),
    *("load_in_4bit", "load_in_8bit", "enable_thinking", "think_end_token"),
)
# These change how fast, or on whose account, a model answers, and not what it answers.
_IRRELEVANT = {
    *("api_key", "auth_token", "token", "batch_size", "max_batch_size"),
    *("num_concurrent", "max_retries", "timeout"),
}
# The arguments that name weights or a tokenizer, and a file that each such repository has.
_SOURCES = {
    "pretrained": "config.json",
    "delta": "config.json",
    "peft": "adapter_config.json",
    "lora_local_path": "adapter_config.json",
    "tokenizer": "tokenizer_config.json",
}


def identify(evaluation: Evaluation, lm: Any, loads_weights: bool) -> Identity:
    arguments = dict(evaluation.model_args or _describe_live(lm))
    name = evaluation.backend or type(lm).__name__
    versions = _versions(arguments) if evaluation.backend and loads_weights else None
    relevant = {key: value for key, value in arguments.items() if key not in _IRRELEVANT}
    public = {k: str(arguments[k]) for k in _PUBLIC if isinstance(arguments.get(k), str | int)}
    if versions:
        public["weights"] = versions["pretrained"]
    return Identity(
        public={"backend": name, **public},
        key=fingerprint([name, relevant, versions])[:24],
        checked=versions is not None,
    )


def _describe_live(lm: Any) -> dict[str, str]:
    found = {key: getattr(lm, key, None) for key in ("model", "pretrained", "revision", "base_url")}
    if not isinstance(found["pretrained"], str):
        found["pretrained"] = getattr(found["model"], "name_or_path", None)
    return {key: value for key, value in found.items() if isinstance(value, str) and value}


def _versions(arguments: Mapping[str, Any]) -> dict[str, str] | None:
    """The version of everything that the model is loaded from, if all are known."""
    versions = {}
    for key, marker in _SOURCES.items():
        if key == "pretrained" or arguments.get(key):
            source = arguments.get(key)
            version = _version(source, marker, arguments) if isinstance(source, str) else None
            if version is None:
                return None
            versions[key] = version
    return versions


def _version(source: str, marker: str, arguments: Mapping[str, Any]) -> str | None:
    path = Path(source).expanduser()
    if path.exists():
        folder = path / arguments.get("subfolder", "")
        files = sorted(folder.iterdir()) if folder.is_dir() else [path]
        stats = [(file.name, file.stat()) for file in files if file.is_file()]
        # Hashing the weights would take minutes. A copy can keep a file's mtime, not its ctime.
        stamps = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats]
        return f"local-{fingerprint(stamps)[:16]}"
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(
        source,
        marker,
        cache_dir=arguments.get("cache_dir") or arguments.get("download_dir"),
        revision=str(arguments.get("revision") or "main"),
    )
    # The hub's cache keeps each file under the commit that it came from.
    return Path(cached).parent.name if isinstance(cached, str) else None
