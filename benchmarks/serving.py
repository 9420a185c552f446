"""What the benchmarks on a real model share: its server, its store, and the sets' rows."""

import argparse
import os
import random
from pathlib import Path
from typing import Any

import openai

from lm_eval_longguide.harness.discovery import TASK_FOLDER
from lm_eval_longguide.harness.internals import read_yaml
from lm_eval_longguide.harness.spec import TaskSpec, read_spec
from lm_eval_longguide.model import Speech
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


def chat_model(spec: TaskSpec, url: str, connections: int) -> ChatModel:
    speech = Speech(chat_template=True, multiturn=True, max_tokens=spec.set.max_tokens)
    return openai_model(client_of(url), "m", speech, connections)


def use_store_of(model: str) -> Path:
    """Every model is "m" to its server, so each needs a store of its own."""
    folder = RESULTS / model
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["LONGGUIDE_HOME"] = str(folder)
    return folder


def spec_of(name: str, **settings: object) -> TaskSpec:
    config = read_yaml(Path(TASK_FOLDER, name, f"{name}_longguide.yaml"))
    return read_spec(config | {f"longguide_{key}": value for key, value in settings.items()})


def draw_test_rows(spec: TaskSpec, count: int) -> list[int]:
    """Not the first ones: a hundred turns of Persona-Chat would be of four dialogues."""
    return sorted(random.Random(0).sample(range(len(spec.course.test)), count))
