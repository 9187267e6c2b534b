import copy
import json

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from builders import only, remove, renumber_entities

import recaudit
from recaudit.data.dataset import Dataset, make_facts, to_dataset
from recaudit.models.methods import NEURAL_METHODS

torch = pytest.importorskip("torch")
from models.dense_formulas import Dense  # noqa: E402

from recaudit.models.neural.noise import Noise  # noqa: E402
from recaudit.models.neural.ops import KernelOps, PlainOps  # noqa: E402
from recaudit.models.neural.specs import make_spec, method_class  # noqa: E402
from recaudit.models.neural.trainer import Run  # noqa: E402

each_method = pytest.mark.parametrize("name", NEURAL_METHODS)
# Large enough that an error in any term shows, and with every random part switched on.
LOUD = {
    "width": 8,
    "l2": 0.05,
    "keep_rate": 0.7,
    "dropout": 0.2,
    "contrast_weight": 0.5,
    "independence_weight": 0.5,
    "reconstruction_weight": 0.5,
    "social_weight": 0.5,
    "alignment_weight": 0.5,
    "self_supervision_weight": 0.5,
    "hyperedges": 5,
    "hyper_scale": 1.0,
    "slope": 0.5,
    "intents": 3,
    "rank": 2,
    "heads": 2,
    "seeds": 2,
    "seed_share": 1.0,
    "neighbours": 4,
    "mask_size": 3,
    "refresh_every": 2,
}


@pytest.fixture(scope="module")
def tiny():
    """The last user, item and entity are isolated."""
    rng = np.random.default_rng(0)

    def matrix(rows, columns, density):
        return sp.csr_array(np.pad(rng.random((rows - 1, columns - 1)) < density, (0, 1)).astype(np.float32))

    ends = rng.choice([n for n in range(19) if n != 12], (2, 45))
    keys = [pl.Series(np.arange(size)).cast(pl.String) for size in (11, 13)]
    return Dataset(
        "tiny",
        *(matrix(11, 13, 0.25) for _ in range(3)),
        *keys,
        make_facts(ends[0], rng.integers(3, size=45), ends[1], 20),
        matrix(11, 11, 0.4),
    )


@pytest.fixture(scope="module")
def planted(clean):
    return to_dataset(only(clean), numbering="name")


def loud_run(name, data, preset=None, ops=None, **given):
    settings = {key: value for key, value in LOUD.items() if key in method_class(name).settings_type.model_fields}
    return Run(data, make_spec(name, data, 1, preset, settings | {"batch_size": 12} | given), ops=ops)


@each_method
@pytest.mark.parametrize(
    ("ops", "preset", "layers"), [(KernelOps(), None, 2), (KernelOps(), "huggingbench", 3), (PlainOps(), None, 2)]
)
def test_loss_and_gradients_equal_the_dense_formulas(tiny, name, ops, preset, layers):
    run = loud_run(name, tiny, preset, ops, layers=layers)
    batch = next(run.method.batches(run.noise, 12))
    dense = Dense(run.method, batch, copy.deepcopy(run.noise))
    fast, expected = run.method.loss(batch, run.noise), getattr(dense, name)()
    fast.backward()
    expected.backward()
    assert fast.item() == pytest.approx(expected.item(), rel=1e-4)
    for key, parameter in run.method.named_parameters():
        wanted = dense.p[key].grad
        assert wanted.abs().max() > 0, f"{key} does not train"
        assert (parameter.grad - wanted).abs().max() < 2e-3 * wanted.abs().max(), key


@each_method
def test_defaults_learn_a_planted_pattern(planted, name):
    run = Run(planted, make_spec(name, planted, 0))
    run.train_to(15)
    record = run.finish(15)[0]
    assert record.test["recall@10"] > 0.5  # chance is 0.09
    assert record.valid["recall@10"] == max(point.value for point in record.curve)
    assert run.finish(15)[0] == record


@each_method
def test_seeds_repeat_and_resuming_equals_no_interruption(tiny, name):
    extra = {"patience": 99, **({"transe": True} if name == "kgcl" else {})}
    whole, first, second = (loud_run(name, tiny, **extra) for _ in range(3))
    whole.train_to(5)
    first.train_to(2)
    first.finish(2)
    second.resume(first.checkpoint(), "memory")
    second.train_to(5)
    assert second.history.curve == whole.history.curve
    assert all(
        torch.equal(tensor, second.method.state_dict()[key]) for key, tensor in whole.method.state_dict().items()
    )
    assert second.finish(5)[0].test == whole.finish(5)[0].test
    other = Run(tiny, whole.history.spec.model_copy(update={"seed": 2}))
    other.train_to(1)
    assert other.history.curve[0].loss != whole.history.curve[0].loss


@each_method
def test_tiny_batches_and_isolated_nodes(tiny, name):
    run = Run(tiny, make_spec(name, tiny, 0, given={"batch_size": 1}))
    run.train_to(1)
    assert run.history.ended is None
    assert all(side.isfinite().all() for side in run.method.embeddings())


@each_method
def test_each_setting_takes_effect(tiny, name):
    def outcome(**given):
        run = loud_run(name, tiny, **given)
        run.train_to(2)
        return run.history.curve[-1].loss

    usual = outcome()
    for key, value in loud_run(name, tiny).history.spec.params.items():
        if key not in ("patience", "eval_every", "metric"):
            other = (
                not value if isinstance(value, bool) else (value // 2 or 2) if isinstance(value, int) else value / 20
            )
            assert outcome(**{key: other}) != usual, key


def test_negatives_are_never_training_items_and_subsets_are_exact(planted):
    noise = Noise(0)
    negatives = noise.negatives(planted.train)
    assert not planted.train[planted.train.tocoo().row, negatives].any()
    assert len(set(negatives)) == planted.n_items
    subsets = np.array([noise.subset(10, 0.35) for _ in range(3000)])
    assert (subsets.sum(1) == 3).all() and np.allclose(subsets.mean(0), 0.3, atol=0.04)
    assert noise.dropout(np.arange(2000), 10, 0.2).mean() == pytest.approx(0.8, abs=0.01)


def test_patience_divergence_and_the_preset(clean):
    stopped = recaudit.train(clean, model="lightgcn", params={"patience": 2, "eval_every": 3}).results[0]
    assert (stopped.stopped, stopped.epochs_run) == ("patience", stopped.best_epoch + 6)
    diverged = recaudit.train(clean, model="lightgcn", params={"learning_rate": 1e30})
    assert (diverged.budget.verdict, diverged.results[0].test) == ("diverged", {})
    params = recaudit.train(clean, model="kgin", preset="huggingbench", epochs=1).results[0].params
    assert [params[key] for key in ("learning_rate", "batch_size", "eval_every", "patience", "metric")] == [
        1e-4,
        4096,
        3,
        5,
        "sslrec_mrr@5",
    ]


def test_train_extends_from_its_folder_and_budget_reads_the_record(clean, cli, tmp_path):
    arguments = ("train", clean, "--model", "kgin", "--json")
    cli(*arguments, "--epochs", 2, "--out", "run")
    assert cli("budget", "run", "--json").json["runs"][0]["verdict"] == "truncated"
    extended, straight = cli(*arguments, "--epochs", 4, "--out", "run"), cli(*arguments, "--epochs", 4)
    assert "resuming after epoch 2" in extended.err
    assert extended.json["results"][0]["test"] == straight.json["results"][0]["test"]
    assert json.loads((tmp_path / "run" / "run.json").read_text())["format"] == 1
    assert "other data, settings or seed" in cli(*arguments, "--seed", 5, "--out", "run").err


def test_train_refuses_what_would_mislead(kgat, cli):
    renumber_entities(kgat, np.random.default_rng(0).permutation(372))
    remove(kgat, "trust.txt")
    assert "--graph shipped" in cli("train", kgat, "--model", "kgin").err
    assert cli("train", kgat, "--model", "kgin", "--graph", "name", "--epochs", 1).status == 0
    assert "needs a social graph" in cli("train", kgat, "--model", "mhcn").err
    assert "has no setting" in cli("train", kgat, "--model", "lightgcn", "--set", "lr=1").err
    assert cli("train", kgat, "--model", "lightgcn", "--device", "cuda:99").status == 2
