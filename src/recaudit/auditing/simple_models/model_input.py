"""The data that simple models are fitted on, with what a reader should know about it."""

from dataclasses import replace

from recaudit.checks.joined import JoinedBundle
from recaudit.data.conversion import to_dataset
from recaudit.data.dataset import Dataset
from recaudit.data.protocol import EvaluationProtocol
from recaudit.repairs.numbering import best_numbering, is_misaligned
from recaudit.wording import counted


def baseline_data(joined: JoinedBundle, protocol: EvaluationProtocol, seed: int) -> Dataset:
    """A baseline is given the graph under its best-supported numbering, and says so."""
    numbering = best_numbering(joined) if "graph" in joined.side_data else None
    dataset = to_dataset(joined.bundle, numbering=numbering.key if numbering else None, seed=seed, protocol=protocol)
    notes = list(dataset.notes)
    if numbering is not None and is_misaligned(joined):
        notes.append(f"the graph is misaligned as shipped, so it is used {numbering.describe()}")
    if dataset.leaked_pairs:
        notes.append(
            f"{dataset.leaked_pairs:,} held-out pairs are edges of the graph, "
            "so models that use it have seen the answers"
        )
    overlap = dataset.test.multiply(dataset.shipped_train).nnz
    if overlap and protocol.mask != "none" and protocol.negatives is None:
        notes.append(
            f"train has {counted(overlap, 'test pair')}; training pairs are masked, so every model misses those"
        )
    return replace(dataset, notes=tuple(notes))
