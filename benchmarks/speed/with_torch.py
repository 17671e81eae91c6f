"""The Transformer on torch's `TransformerEncoder`, with its default dropout, in a textbook training loop."""

import json
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from coinbench_forecasters.layers import GlobalAveragePooling, Head, Time2Vec


def steps(work: dict[str, Any]) -> dict[str, float]:
    size, closes = work["transformer"], pd.read_csv(work["prices"])["close"].to_numpy()
    returns, width = np.diff(np.log(closes)), size["heads"] * size["head_width"]
    rows = torch.tensor(returns / returns.std(), dtype=torch.float32).unfold(0, size["window"] + 1, 1)
    learn, check = rows[: work["examples"]], rows[work["examples"] :][: work["checked"]]

    seconds, skills = [], []
    for seed in range(work["seeds"]):
        torch.manual_seed(seed)
        # The same feed-forward width as coinbench's, and not the default of 2,048.
        layer = nn.TransformerEncoderLayer(width, size["heads"], 2 * width, work.get("dropout", 0.1), batch_first=True)
        encoder = nn.TransformerEncoder(layer, size["layers"])
        network = nn.Sequential(
            Time2Vec(7), nn.Linear(9, width), encoder, GlobalAveragePooling(), nn.Dropout(0.1), Head(width, 1)
        )
        optimiser = torch.optim.AdamW(network.parameters(), 0.001)
        for _ in range(size["epochs"]):
            started, batches = time.perf_counter(), learn[torch.randperm(len(learn))].split(size["batch_size"])
            for batch in batches:
                optimiser.zero_grad()
                nn.functional.mse_loss(network(batch[:, :-1, None]), batch[:, -1:]).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
        seconds.append((time.perf_counter() - started) / len(batches))
        with torch.no_grad():
            errors = network.eval()(check[:, :-1, None]) - check[:, -1:]
        skills.append(float(1 - errors.norm() / check[:, -1].norm()))
    return {"seconds": float(np.mean(seconds)), "quality": float(np.mean(skills))}


if __name__ == "__main__":
    print(json.dumps(steps(json.loads(sys.argv[1]))))
