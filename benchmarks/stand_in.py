"""A scripted server on which we and our peers can learn. It shows cost, not quality."""

import random
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scripted import Script, Server, step_of

_DSPY_FIELD = re.compile(r"`\[\[ ## (\w+) ## \]\]`")


def reply(prompt: str) -> str:
    """Answers are random words of the prompt, so no candidate is really the better."""
    rng = random.Random(prompt)

    def text() -> str:
        return " ".join(rng.choices(prompt.split()[-120:], k=20)).replace("#", "").replace("`", "")

    if fields := _DSPY_FIELD.findall(prompt.rpartition("Respond with the corresponding")[2]):
        return "\n\n".join(f"[[ ## {field} ## ]]\n{text()}" for field in fields)
    if "```" in prompt:  # GEPA asks for a new instruction.
        return f"```\n{text()}\n```"
    return text() if step_of(prompt) == "answer" else Script().tidy(prompt)


def server() -> Server:
    return Server(lambda prompt, _seed: reply(prompt))


def model_options(running: Server, connections: int = 32) -> list[str]:
    arguments = running.model_args(num_concurrent=connections)
    pairs = ",".join(f"{key}={value}" for key, value in arguments.items())
    return ["--model", "local-chat-completions", "--apply_chat_template", "--model_args", pairs]
