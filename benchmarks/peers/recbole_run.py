"""Runs in RecBole's environment, in a scratch folder: PAIRS.npy (ease L2 SCORES.npy | lightgcn | log NAME)"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data import create_dataset
from recbole.data.interaction import Interaction
from recbole.quick_start import run_recbole
from recbole.utils import get_model

sys.path.insert(0, str(Path(__file__).parents[1]))
from common import SCORED_USERS, peak_gib, timed

LOGGED_RUNS = {
    "converged": ("BPR", {"epochs": 200, "stopping_step": 2, "learning_rate": 0.05}),
    "truncated": ("BPR", {"epochs": 4, "stopping_step": 10}),
    "interrupted": ("BPR", {"epochs": 10000, "stopping_step": 9000, "learning_rate": 0.0001}),
    "popularity": ("Pop", {}),
}


def build(name, **settings):
    config = Config(model=name, dataset="toy", config_dict={"data_path": "data", "use_gpu": False, **settings})
    data = create_dataset(config)
    data._change_feat_format()
    return data, lambda: get_model(name)(config, data)


def ease(l2, scores):
    data, fit = build("EASE", reg_weight=float(l2))
    (model, seconds), peak = timed(fit), peak_gib()
    users = data.token2id("user_id", [str(user) for user in range(SCORED_USERS)])
    rows = model.full_sort_predict(Interaction({"user_id": torch.tensor(users)})).reshape(SCORED_USERS, -1).numpy()
    np.save(scores, rows[:, data.token2id("item_id", [str(item) for item in range(data.item_num - 1)])])
    return {"seconds": seconds, "peak": peak}


def lightgcn():
    # RecBole builds its graph with a private SciPy method that has since been removed.
    sp.dok_matrix._update = lambda matrix, entries: matrix._dict.update(entries)
    data, make = build("LightGCN", n_layers=2, embedding_size=64)
    model, seconds = make(), []
    optimiser = torch.optim.Adam(model.parameters())
    for _ in range(8):
        batch = data.inter_feat[torch.randint(len(data), (4096,))]
        batch.update(Interaction({"neg_item_id": torch.randint(1, data.item_num, (4096,))}))
        started = time.perf_counter()
        optimiser.zero_grad()
        model.calculate_loss(batch).backward()
        optimiser.step()
        seconds.append(time.perf_counter() - started)
    return {"seconds": float(np.median(seconds[1:])), "peak": peak_gib()}


def log(name):
    model, settings = LOGGED_RUNS[name]
    run_recbole(model, "toy", config_dict={"data_path": "data", "use_gpu": False, "show_progress": False, **settings})
    return {}


pairs, task, *arguments = sys.argv[1:]
del sys.argv[1:]  # RecBole reads settings from the command line
Path("data/toy").mkdir(parents=True, exist_ok=True)
np.savetxt("data/toy/toy.inter", np.load(pairs).T, "%d", "\t", header="user_id:token\titem_id:token", comments="")
print(json.dumps({"ease": ease, "lightgcn": lightgcn, "log": log}[task](*arguments)))
