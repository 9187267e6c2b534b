"""What checks of several families need."""

import numpy as np

from recaudit.checks.definition import Need
from recaudit.checks.joined import JoinedBundle


def _times_differ(joined: JoinedBundle) -> bool:
    times = [pairs.times for pairs in joined.bundle.splits.values() if pairs.times is not None and len(pairs)]
    earliest = np.fmin.reduce([np.fmin.reduce(part) for part in times], initial=np.inf)
    return any((part > earliest).any() for part in times)


TIMES_DIFFER = Need(_times_differ, "the timestamps are all the same")
INTERACTIONS = Need(lambda joined: joined.bundle.splits, "there are no interactions")
SPLIT = Need(lambda joined: joined.bundle.is_split, "the data is not split")
HELD_OUT = Need(lambda joined: any(map(len, joined.held_out.values())), "there are no held-out pairs")
NAME_LISTS = Need(lambda joined: joined.lists, "there are no name lists")
GRAPH = Need(lambda joined: joined.graphs, "there is no graph")
TRIPLES = Need(lambda joined: any(map(len, joined.graphs.values())), "the graph's lists are here, but no triples")
SOCIAL = Need(lambda joined: joined.social, "there is no social file")
MATRICES = Need(lambda joined: joined.matrices, "there are no features")
SIDE_DATA = Need(lambda joined: joined.side_data, "there is no side data that joins the items or users")
