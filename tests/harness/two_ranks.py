"""Started by torchrun: a scripted model on each rank, whose wording gives its rank away."""

import json
import sys
from pathlib import Path

import torch
from running import ScriptedLM, evaluate, record
from scripted import MG_MARK, Script
from torch import distributed


class Ranked(ScriptedLM):
    def __init__(self):
        rank = distributed.get_rank()
        line = f"- Clarity: Be clear for rank {rank}, {MG_MARK}."
        super().__init__(Script(replies={"write": line, "write_simply": line}))
        self._rank, self._world_size = rank, distributed.get_world_size()

    def all_gather(self, tensor):
        parts = [torch.zeros_like(tensor) for _ in range(self.world_size)]
        distributed.all_gather(parts, tensor)
        return torch.stack(parts)

    def gather_object(self, obj, dst=0):
        parts = [None] * self.world_size if self.rank == dst else None
        distributed.gather_object(obj, parts, dst=dst)
        return parts

    def barrier(self):
        distributed.barrier()


distributed.init_process_group("gloo")
for name in ("first", "resumed"):
    lm = Ranked()
    results = evaluate(lm, settings={"reuse": True}, limit=5)
    seen = {"prompts": lm.prompts, "chunks": lm.chunks, "record": results and record(results)}
    (Path(sys.argv[1]) / f"{name}{lm.rank}.json").write_text(json.dumps(seen))
distributed.destroy_process_group()
