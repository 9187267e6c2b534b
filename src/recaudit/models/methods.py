"""The neural methods by name, and the side data each needs. Importing this does not import PyTorch."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from recaudit.data.dataset import Dataset
from recaudit.errors import RefusedError


class Entry(NamedTuple):
    title: str  # also its class, in the module of `models.neural` that bears the method's name
    needs: Literal["graph", "social"] | None = None


NEURAL_METHODS: Mapping[str, Entry] = {
    "kgin": Entry("KGIN", "graph"),
    "kgrec": Entry("KGRec", "graph"),
    "kgcl": Entry("KGCL", "graph"),
    "lightgcn": Entry("LightGCN"),
    "simgcl": Entry("SimGCL"),
    "lightgcl": Entry("LightGCL"),
    "hccf": Entry("HCCF"),
    "dccf": Entry("DCCF"),
    "autocf": Entry("AutoCF"),
    "mhcn": Entry("MHCN", "social"),
    "dsl": Entry("DSL", "social"),
}


def neural_method(name: str) -> Entry:
    if name not in NEURAL_METHODS:
        raise RefusedError(f"unknown method {name!r}; choose from {', '.join(NEURAL_METHODS)}")
    return NEURAL_METHODS[name]


def require_side_data(name: str, dataset: Dataset) -> None:
    needs = neural_method(name).needs
    if needs == "graph" and (dataset.facts is None or not len(dataset.facts.heads)):
        raise RefusedError(
            f"{name} needs a knowledge graph (kg_final.txt, triples.csv or NAME.kg) joined to the items; "
            f"{dataset.name} has none"
        )
    if needs == "social" and (dataset.social is None or not dataset.social.nnz):
        raise RefusedError(
            f"{name} needs a social graph (trust.txt, trust_mat.pkl or NAME.net); {dataset.name} has none"
        )
