"""What the benchmarks on a real model share: its server, its store, and the sets' rows."""

import argparse
import os
import random
from pathlib import Path
from typing import Any, NamedTuple

import openai

from lm_eval_longguide.core.model import GenerationConfig
from lm_eval_longguide.core.task import Task
from lm_eval_longguide.harness.spec import read_spec, shipped_config
from lm_eval_longguide.models.clients import ChatModel, openai_model

RESULTS = Path(__file__).parent.parent / "results"


def server_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--url", help="of a chat server that calls its model m")
    parser.add_argument("--model", default="360M", help="names the files")
    parser.add_argument("--connections", type=int, default=4)
    return parser


def server_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    server = {"model": "m", "base_url": arguments.url, "max_length": 6144}
    return server | {"num_concurrent": arguments.connections, "timeout": 3600}


def client_of(url: str) -> openai.OpenAI:
    return openai.OpenAI(
        base_url=url.removesuffix("/chat/completions"), api_key="none", timeout=3600
    )


def chat_model(spec: Set, url: str, connections: int) -> ChatModel:
    config = GenerationConfig(chat_template=True, multiturn=True, max_tokens=spec.max_tokens)
    return openai_model(client_of(url), "m", config, connections)


def use_store_of(model: str) -> Path:
    """Every model is "m" to its server, so each needs a store of its own."""
    folder = RESULTS / model
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["LONGGUIDE_HOME"] = str(folder)
    return folder


class Set(NamedTuple):
    task: Task
    max_tokens: int


def spec_of(name: str, **settings: object) -> Set:
    given = {f"longguide_{key}": value for key, value in settings.items()}
    spec, _, task = read_spec(shipped_config(name) | given)
    return Set(task, spec.max_tokens)


def draw_test_rows(spec: Set, count: int) -> list[int]:
    """Not the first ones: a hundred turns of Persona-Chat would be of four dialogues."""
    return sorted(random.Random(0).sample(range(len(spec.task.test)), count))
