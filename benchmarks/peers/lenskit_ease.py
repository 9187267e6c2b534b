"""Runs in LensKit's environment: PAIRS.npy L2 SCORES.npy"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lenskit.data import ItemList, RecQuery, from_interactions_df
from lenskit.knn import EASEScorer

sys.path.insert(0, str(Path(__file__).parents[1]))
from common import SCORED_USERS, peak_gib, timed

users, items = np.load(sys.argv[1])
data = from_interactions_df(pd.DataFrame({"user_id": users, "item_id": items}))
model = EASEScorer(regularization=float(sys.argv[2]))
seconds, peak = timed(model.train, data)[1], peak_gib()
catalogue = ItemList(item_ids=np.arange(items.max() + 1))
np.save(
    sys.argv[3],
    [
        model(RecQuery.create(ItemList(item_ids=items[users == user])), catalogue).scores()
        for user in range(SCORED_USERS)
    ],
)
print(json.dumps({"seconds": seconds, "peak": peak}))
