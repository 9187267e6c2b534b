"""The sparse solver with text on 250,000 synthetic items: one fit, and ranking for validation and test."""

import polars as pl
from common import GIB, against_target, peak_gib

import recaudit
from recaudit.synthetic.hub import Shape, make_hub


def main():
    hub = make_hub(Shape(users=100_000, items=250_000, likes=3_000_000, follows=1, other_repositories=0, triples=0), 0)
    likes = pl.DataFrame({"user": hub.likes[0], "item": hub.repositories["key"].gather(hub.likes[1])})
    items = hub.repositories.select("type", "task", "description", item="key", name="id")
    release = recaudit.from_frames(likes, items=items, name="synthetic")
    result = recaudit.baseline(release, model="ease-text", l2=100, text_weight=5, solver="auto").results[0]
    print(f"{result.params}: {result.seconds:.0f} s, test Recall@10 {result.test['recall@10']:.4f}")
    against_target("peak memory in GB", peak_gib() * GIB / 1e9, at_most=8)


if __name__ == "__main__":
    main()
