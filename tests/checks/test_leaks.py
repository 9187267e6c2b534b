"""Side data that gives held-out items away, and numbers that collide."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from recaudit.data.ids import IdMap
from recaudit.data.joins import number_names
from recaudit.data.leaks import leaked_triples
from recaudit.data.sides import CodeTable, FeatureMatrix, TextTable

USERS = np.arange(900)
ITEMS = np.arange(800)
FIRST_USER = 830  # after the items and their topics


def statuses(found):
    return [finding.status for finding in found]


def with_names(shop, *relations):
    """A bundle whose graph has an entity for every user, and names for all."""
    users = "user_" + number_names(900)
    items = "item_" + number_names(800)
    entities = IdMap.in_order(pl.concat([items, "topic_" + number_names(30), users]))
    graph = replace(shop.graph(*relations), entities=entities)
    return {"relations": {"graph": graph}, "users": IdMap.in_order(users), "items": IdMap.in_order(items)}


def publishers(shop, liked_in_test):
    """Each user publishes one item. Thirty like their own in training, and some in the test."""
    published = np.array(
        [np.flatnonzero(shop.topic != shop.topic[liked[0]])[user % 700] for user, liked in enumerate(shop.likes)]
    )
    published[:30] = shop.likes[:30, 0]
    published[30 : 30 + liked_in_test] = shop.likes[30 : 30 + liked_in_test, -1]
    return FIRST_USER + USERS, published


def test_liking_ones_own_work_is_a_coincidence(shop):
    named = with_names(shop, publishers(shop, 3))
    (finding,) = shop.check("graph.heldout-leak", **named)
    assert (finding.status, finding.violations, finding.fix) == ("warn", 3, None)
    leak = leaked_triples(shop.bundle(**named), named["relations"]["graph"])
    assert (len(leak.pairs), leak.triples.sum(), leak.repeating.sum()) == (0, 0, 3)


def test_held_out_pairs_added_to_a_true_relation_fail(shop):
    assert statuses(shop.check("graph.heldout-leak", **with_names(shop, publishers(shop, 150)))) == ["fail"]


def test_only_the_relation_that_carries_the_interactions_fails(shop):
    likes = (FIRST_USER + USERS[100:], shop.likes[100:, -1])
    leak, coincidence = shop.check("graph.heldout-leak", **with_names(shop, publishers(shop, 3), likes))
    assert (leak.status, leak.violations, leak.data["relations"]) == ("fail", 800, ["2"])
    assert (coincidence.status, coincidence.violations) == ("warn", 3)


@pytest.mark.parametrize("first_user", [0, 800, FIRST_USER])
def test_a_leak_is_found_without_names(shop, first_user):
    heads = np.repeat(first_user + USERS, 14)
    (finding,) = shop.check("graph.heldout-leak", relations={"graph": shop.graph((heads, shop.likes.ravel()))})
    assert (finding.status, finding.violations) == ("fail", 4 * 900)


def test_links_between_items_are_neither_a_leak_nor_a_collision(shop):
    graph = shop.graph((shop.likes[:, :5].ravel(), shop.likes[:, 5:10].ravel()))
    for check in ("graph.heldout-leak", "graph.id-spaces"):
        assert statuses(shop.check(check, relations={"graph": graph})) == ["pass"]


@pytest.mark.parametrize(
    ("relation", "end", "holds"),
    [
        ((USERS, 1000 + USERS % 5), "heads", "users"),
        ((1000 + USERS % 5, USERS), "tails", "users"),
        ((ITEMS, ITEMS % 20), "tails", "attributes"),
    ],
)
def test_colliding_numbers(shop, relation, end, holds):
    (finding,) = shop.check("graph.id-spaces", relations={"graph": shop.graph(relation)})
    assert (finding.status, finding.data) == ("fail", {"relation": 1, "end": end, "holds": holds})


def profiles(shop, matrix):
    return {"features": shop.matrix(), "user-features": FeatureMatrix(matrix, "users.npy", owner="user")}


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize(("seen", "status"), [(10, "pass"), (12, "fail"), (14, "fail")])
def test_user_vectors_that_saw_held_out_items(shop, seen, status, rotated):
    means = shop.vectors[shop.likes[:, :seen]].mean(axis=1)
    if rotated:
        means = means @ np.random.default_rng(0).normal(size=(means.shape[1], 64))
    assert statuses(shop.check("content.heldout-leak", profiles(shop, means))) == [status]


def test_knowing_a_users_taste_is_no_leak(shop):
    topic_means = np.array([shop.vectors[shop.topic == topic].mean(axis=0) for topic in range(30)])
    tastes = topic_means[shop.topic[shop.likes[:, 0]]]
    assert statuses(shop.check("content.heldout-leak", profiles(shop, tastes))) == ["skip"]


@pytest.mark.parametrize(("seen", "status"), [(10, "pass"), (14, "fail")])
def test_user_text_that_saw_held_out_items(shop, seen, status):
    summaries = [" ".join(shop.titles[liked[:seen]]) for liked in shop.likes]
    text = TextTable(number_names(900), pl.DataFrame({"profile": summaries}), USERS + 1, "users.csv", owner="user")
    assert statuses(shop.check("content.heldout-leak", {"items": shop.text(), "users": text})) == [status]


def test_shared_semantic_ids(shop):
    codes = [[f"a{item // 30}", f"b{item % 30}"] for item in ITEMS]
    table = CodeTable(number_names(800), pl.Series(codes), ITEMS + 1, "index.json", "semantic ids")
    assert statuses(shop.check("content.collisions", {"codes": table})) == ["pass"]
    codes[1] = codes[2] = codes[0]
    (finding,) = shop.check("content.collisions", {"codes": replace(table, codes=pl.Series(codes))})
    assert (finding.status, finding.violations, finding.data["repeats"]) == ("warn", 3, 2)
    assert finding.data["target_share"] == np.mean(shop.likes[:, 12:] < 3) > 0


@pytest.mark.parametrize("sampled_edges", [100_000, 1000])
def test_a_leak_is_found_where_only_the_items_have_entity_names(shop, monkeypatch, sampled_edges):
    monkeypatch.setattr("recaudit.data.leaks._SAMPLED_EDGES", sampled_edges)
    named = with_names(shop, (np.repeat(FIRST_USER + USERS, 14), shop.likes.ravel()))
    named["users"] = IdMap.in_order("customer_" + number_names(900))
    assert statuses(shop.check("graph.heldout-leak", **named)) == ["fail"]


def test_a_pass_from_a_sample_of_edges_says_so(shop, monkeypatch):
    monkeypatch.setattr("recaudit.data.leaks._SAMPLED_EDGES", 500)
    named = with_names(shop, publishers(shop, 0)) | {"users": IdMap.in_order("customer_" + number_names(900))}
    (finding,) = shop.check("graph.heldout-leak", **named)
    assert (finding.status, "only a sample" in finding.message) == ("pass", True)
