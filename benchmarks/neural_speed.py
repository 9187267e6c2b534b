"""Time per step and peak memory at HuggingBench's size, on synthetic data: python benchmarks/neural_speed.py [METHOD…]

Each method has its preset, two layers, and the largest graph. LightGCN keeps every edge, as RecBole's does.
"""

import itertools
import json
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import GIB, against_target, in_fresh_process, peak_gib, peer_python, timed

from recaudit.models.methods import NEURAL_METHODS


def prepare():
    from recaudit.data.dataset import to_dataset, with_side_data
    from recaudit.data.matching import match_bundles
    from recaudit.formats.discover import read_release
    from recaudit.synthetic.hub import HUGGINGBENCH
    from recaudit.synthetic.release import write_release

    write_release(Path("release"), HUGGINGBENCH, graphs=["2hop"])
    graph, social = (read_release(f"release/{name}").bundles[0] for name in ("kg_2hop", "social"))
    data = to_dataset(graph, numbering="name")
    for needs, dataset in (
        ("graph", data),
        ("other", with_side_data(data, social, None, match_bundles(social, graph))),
    ):
        Path(f"{needs}.pickle").write_bytes(pickle.dumps(dataset))
    np.save("pairs.npy", data.train.nonzero())
    return {"triples": len(data.facts.heads), "entities": data.facts.n_entities, "pairs": data.train.nnz}


def steps(name, form):
    from recaudit.models.neural.ops import PlainOps
    from recaudit.models.neural.specs import make_spec
    from recaudit.models.neural.trainer import Run

    data = pickle.loads(Path("graph.pickle" if NEURAL_METHODS[name].needs == "graph" else "other.pickle").read_bytes())
    spec = make_spec(name, data, 0, "huggingbench", {"keep_rate": 1} if name == "lightgcn" else {})
    run = Run(data, spec, ops=PlainOps() if form == "per-edge" else None)
    batches = itertools.islice(run.method.batches(run.noise, run.training.batch_size), 12 if name == "lightgcn" else 4)
    seconds = [timed(lambda batch: run.step(run.method.loss(batch, run.noise)), batch)[1] for batch in batches]
    return {"seconds": float(np.median(seconds[1:])), "peak": peak_gib()}


def main(names):
    with tempfile.TemporaryDirectory() as scratch:
        print(in_fresh_process(__file__, "prepare", cwd=scratch))

        def measure(label, *arguments, **options):
            run = in_fresh_process(*arguments, cwd=scratch, **options)
            print(f"{label}: {run['seconds'] * 1000:.0f} ms a step, {run['peak']:.2f} GiB", flush=True)
            return run

        for name in names:
            ours = measure(name, __file__, "steps", name, "kernels")
            if name == "lightgcn":
                script = Path(__file__).with_name("peers") / "recbole_run.py"
                theirs = measure("  RecBole", script, "pairs.npy", "lightgcn", python=peer_python("recbole"))
                against_target("  RecBole / ours", theirs["seconds"] / ours["seconds"], at_least=4)
            if NEURAL_METHODS[name].needs == "graph":
                plain = measure("  per-edge gather and scatter", __file__, "steps", name, "per-edge")
                against_target("  per-edge / ours", plain["seconds"] / ours["seconds"], at_least=4)
                against_target("  peak memory in GB", ours["peak"] * GIB / 1e9, at_most=6)


if __name__ == "__main__":
    if sys.argv[1:2] in (["prepare"], ["steps"]):
        print(json.dumps({"prepare": prepare, "steps": steps}[sys.argv[1]](*sys.argv[2:])))
    else:
        main(sys.argv[1:] or list(NEURAL_METHODS))
