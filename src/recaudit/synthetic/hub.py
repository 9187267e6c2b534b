"""An invented model hub: families of repositories, their publishers, and users who follow both."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from recaudit.data.arrays import Array, first_occurrences, pair_codes, split_codes

_TYPES = {"model": 16_200, "dataset": 3_634, "space": 5_246}  # HuggingBench's proportions
_SYLLABLES = (
    "al",
    "bo",
    "ci",
    "da",
    "el",
    "fu",
    "gi",
    "ho",
    "ix",
    "ju",
    "ka",
    "lo",
    "mi",
    "no",
    "or",
    "pa",
    "qu",
    "ra",
    "su",
    "te",
)
_SIZES = ("tiny", "small", "base", "large", "1B", "3B", "7B", "13B", "70B")
_VARIANTS = ("chat", "instruct", "GGUF", "AWQ", "lora", "distilled", "multilingual", "code", "finetuned", "v2")
_TASKS = (
    "text-generation",
    "translation",
    "summarization",
    "image-classification",
    "text-to-image",
    "speech-recognition",
)
_LEAST_LIKES = 5


@dataclass(frozen=True)
class Shape:
    users: int
    items: int
    likes: int
    follows: int
    other_repositories: int  # in the graphs, but not in the catalogue
    triples: int  # of the largest graph

    def times(self, factor: float) -> "Shape":
        return Shape(*(int(size * factor) for size in vars(self).values()))


DEMO = Shape(users=500, items=400, likes=7_000, follows=1_500, other_repositories=300, triples=4_000)
# The first four and the last are HuggingBench's published sizes; its number of other entities is not published.
HUGGINGBENCH = Shape(
    users=38_624, items=25_080, likes=1_065_220, follows=84_913, other_repositories=300_000, triples=3_060_000
)


def draw_within(groups: Array, weights: Array, wanted: Array, rng: np.random.Generator) -> Array:
    """For each wanted group, one of its members, in proportion to their weights."""
    order, mass = np.argsort(groups, kind="stable"), np.bincount(groups, weights)
    spots = (np.cumsum(mass) - mass)[wanted] + rng.random(len(wanted)) * mass[wanted]
    members: Array = order[np.searchsorted(np.cumsum(weights[order]), spots).clip(max=len(order) - 1)]
    return members


def _words(numbers: Array) -> pl.Series:
    """A different pronounceable word for each number."""
    length = max(3, int(np.ceil(np.log(numbers.max() + 2) / np.log(len(_SYLLABLES)))))
    scrambled = numbers * 7919 % len(_SYLLABLES) ** length
    parts = [
        pl.Series(str(at), _SYLLABLES).gather(scrambled // len(_SYLLABLES) ** at % len(_SYLLABLES))
        for at in range(length)
    ]
    return pl.DataFrame(parts).select(pl.concat_str(pl.all())).to_series()


@dataclass(frozen=True, eq=False)
class Hub:
    """Repositories are numbered with the catalogue's items first."""

    shape: Shape
    repositories: pl.DataFrame  # type, id, key, task, description, publisher
    family: Array
    publisher: Array
    appeal: Array
    likes: tuple[Array, Array]
    follows: tuple[Array, Array]

    @property
    def user_names(self) -> pl.Series:
        return "user:" + pl.Series(np.arange(self.shape.users)).cast(pl.String).str.zfill(6)


def _repositories(family: Array, publisher: Array, rng: np.random.Generator) -> pl.DataFrame:
    def any_of(choices: tuple[str, ...]) -> pl.Series:
        return pl.Series(choices).gather(rng.integers(len(choices), size=len(family)))

    kinds = pl.Series(list(_TYPES)).gather(
        rng.choice(len(_TYPES), len(family), p=np.array(list(_TYPES.values())) / sum(_TYPES.values()))
    )
    frame = pl.DataFrame(
        {
            "type": kinds,
            "publisher": _words(publisher) + "-labs",
            "family": _words(family).str.to_titlecase(),
            "size": any_of(_SIZES),
            "variant": any_of(_VARIANTS),
            "task": pl.Series(_TASKS).gather(family % len(_TASKS)),
            "has_card": rng.random(len(family)) < 0.7,
        }
    )
    name = pl.format("{}/{}-{}-{}", "publisher", "family", "size", "variant")
    frame = frame.with_columns(id=name).with_columns(copy=pl.int_range(pl.len()).over("id"))
    card = pl.format(
        "A {} {} for {}, built on {} and released by {}. See the licence before use.",
        "variant",
        "type",
        "task",
        "family",
        "publisher",
    )
    return frame.with_columns(
        id=pl.when(pl.col("copy") > 0).then(pl.format("{}-r{}", "id", "copy")).otherwise("id"),
        description=pl.when(pl.col("has_card"), pl.col("type") != "space").then(card),
    ).select("type", "id", "task", "description", "publisher", key=pl.format("{}:{}", "type", "id"))


def _likes(
    shape: Shape, family: Array, publisher: Array, appeal: Array, tastes: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A like goes to the family of one of the user's favourites, to its publisher, or to whatever is popular."""
    activity = rng.lognormal(0, 0.9, shape.users)
    fans = (
        draw_within(np.r_[family[tastes[:, 0]], family], np.r_[activity, np.full(shape.items, 1e-9)], family, rng)
        % shape.users
    )
    codes = pair_codes(fans, np.arange(shape.items))  # every item has a like
    users = np.repeat(np.arange(shape.users), _LEAST_LIKES)
    while len(codes) < shape.likes:
        favourite, channel = tastes[users, rng.integers(tastes.shape[1], size=len(users))], rng.random(len(users))
        items = rng.choice(shape.items, len(users), p=appeal / appeal.sum())
        for groups, chosen in ((publisher, channel < 0.75), (family, channel < 0.55)):
            items[chosen] = draw_within(groups, appeal, groups[favourite[chosen]], rng)
        codes = np.concatenate([codes, pair_codes(users, items)])
        codes = codes[first_occurrences(codes)][: shape.likes]
        users = rng.choice(shape.users, int(1.5 * (shape.likes - len(codes))) + 100, p=activity / activity.sum())
    return split_codes(np.sort(codes))


def make_hub(shape: Shape, seed: int) -> Hub:
    rng = np.random.default_rng(seed)
    total, families, publishers = (
        shape.items + shape.other_repositories,
        max(2, shape.items // 25),
        max(2, shape.items // 8),
    )
    family = np.concatenate([np.arange(families), rng.integers(families, size=total - families)])
    # A family's repositories mostly come from a few publishers.
    publisher = np.where(
        rng.random(total) < 0.6,
        (3 * family + rng.integers(3, size=total)) % publishers,
        rng.integers(publishers, size=total),
    )
    appeal = rng.lognormal(0, 1.3, total)
    catalogue = slice(shape.items)
    tastes = rng.choice(shape.items, (shape.users, 2), p=appeal[catalogue] / appeal[catalogue].sum())
    likes = _likes(shape, family[catalogue], publisher[catalogue], appeal[catalogue], tastes, rng)
    followers, circle = rng.integers(shape.users, size=2 * shape.follows), family[tastes[:, 0]]
    followed = draw_within(circle, rng.lognormal(0, 1, shape.users), circle[followers], rng)
    edges = pair_codes(followers, followed)[followers != followed]
    return Hub(
        shape,
        _repositories(family, publisher, rng),
        family,
        publisher,
        appeal,
        likes,
        split_codes(edges[first_occurrences(edges)][: shape.follows]),
    )
