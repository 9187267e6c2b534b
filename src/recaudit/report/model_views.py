"""Views of model results: the leaderboard, paired tests, slices, the text study and claimed figures."""

from collections.abc import Sequence

from recaudit.evaluation.claims import Claim
from recaudit.evaluation.results import Comparison, Params, Result
from recaudit.models.linear.saved import Recommendation
from recaudit.models.linear.text_study import TextStudy
from recaudit.report import charts
from recaudit.report.blocks import Block, Bullets, Cell, Fold, Number, Table, Text, span

_DEFINITIONS = (
    "sslrec_mrr sums the reciprocal rank of every hit, "
    "and kgat_ndcg builds its ideal list from the hits in the top 100: "
    "neither is comparable with the standard metric."
)


def settings_text(params: Params) -> str:
    return (
        ", ".join(
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}" for name, value in params.items()
        )
        or "–"
    )


def protocol(result: Result) -> str:
    masked = "training items" if result.mask == "train" else "training and validation items"
    return (
        f"Full ranking for {result.test_users:,} test users, with {masked} masked. Intervals are 95%, "
        "by bootstrap over users."
    )


def _scores(name: str, title: str, first: str, results: Sequence[Result], metric: str, settings: bool = True) -> Table:
    second = "ndcg@10" if metric != "ndcg@10" else "recall@10"
    rows: list[list[Cell]] = [
        [
            r.model,
            *[settings_text(r.params)] * settings,
            Number(r.valid.get(metric)),
            Number(r.test.get(metric)),
            span(r.intervals.get(metric)),
            Number(r.test.get(second)),
        ]
        for r in results
    ]
    return Table(
        name,
        title,
        [first, *["settings"] * settings, f"valid {metric}", f"test {metric}", "interval", f"test {second}"],
        rows,
        protocol(results[0]),
    )


def _p_value(value: float) -> Number:
    return Number(value, ".3f" if value >= 0.001 else ".0e")


def comparisons_table(name: str, comparisons: Sequence[Comparison]) -> Table:
    rows: list[list[Cell]] = [
        [c.model, c.against, Number(c.difference, "+.4f"), span(c.interval, "+.4f"), _p_value(c.p_holm), c.verdict]
        for c in comparisons
    ]
    title = f"Differences in test {comparisons[0].metric}" if comparisons else ""
    return Table(
        name,
        title,
        ["model", "against", "difference", "interval", "p (Holm)", "verdict"],
        rows,
        "Paired t-tests over users, corrected together.",
    )


def _slices(name: str, title: str, results: Sequence[Result], field: str) -> Table:
    bands = getattr(results[0], field)
    rows: list[list[Cell]] = [["share of test pairs", *(Number(band.share, ".1%") for band in bands)]]
    rows += [[result.model, *(Number(band.hit_rate) for band in getattr(result, field))] for result in results]
    return Table(
        name,
        title,
        ["model", *(band.name for band in bands)],
        rows if bands else [],
        "The share of test pairs that are in their user's top 10.",
    )


def results_view(results: Sequence[Result], metric: str, best: str | None, settings: bool = True) -> list[Block]:
    ranked = sorted(results, key=lambda result: -result.test[metric])
    line = next(((f"best baseline: {r.model}", r.test[metric]) for r in results if r.model == best), None)
    points = [charts.Dot(r.model, "test score, 95% interval", r.test[metric], r.intervals.get(metric)) for r in ranked]
    metrics = list(dict.fromkeys(name for result in results for name in result.test))
    every: list[list[Cell]] = [[name, *(Number(result.test.get(name)) for result in ranked)] for name in metrics]
    trials: list[list[Cell]] = [
        [r.model, settings_text(t.params), "exact" if t.exact else "approximate", Number(t.score)]
        for r in results
        for t in r.search
    ]
    notes: dict[str, list[str]] = {}
    for result in results:
        for note in result.notes:
            notes.setdefault(note, []).append(result.model)
    return [
        _scores("leaderboard", "Results; settings were chosen on validation", "model", ranked, metric, settings),
        Bullets([f"{', '.join(models)}: {note}" for note, models in notes.items()]),
        *(
            [
                charts.dots(
                    "The leaderboard. The line marks the baseline with the best validation score.",
                    f"test {metric}",
                    points,
                    line,
                )
            ]
            if len(results) > 1
            else []
        ),
        _slices("by-popularity", "Hit rate by the item's training interactions", ranked, "by_popularity"),
        _slices("by-type", "Hit rate by item type", ranked, "by_type"),
        Fold(
            "All metrics, and every setting that was tried",
            [
                Table(
                    "all-metrics",
                    "All test metrics",
                    ["metric", *(result.model for result in ranked)],
                    every,
                    _DEFINITIONS,
                ),
                Table("search", "Settings tried", ["model", "settings", "fit", f"valid {metric}"], trials),
            ],
        ),
    ]


def text_study_view(study: TextStudy, metric: str) -> list[Block]:
    blocks: list[Block] = [
        _scores("text-study", "The text study", "text", study.rows, metric),
        comparisons_table("text-study-tests", study.comparisons),
    ]
    if (alike := study.similarity) is not None:
        blocks.append(
            Text(
                f"Median TF-IDF cosine: {alike.within:.2f} for two items of one {alike.group} ({alike.groups:,} "
                f"groups), {alike.random:.2f} for two random items."
            )
        )
    return blocks


def claims_table(claims: Sequence[Claim], best: Result | None) -> Table:
    def remark(claim: Claim) -> str:
        if claim.at_chance:
            return "AT CHANCE LEVEL"
        return (
            "masking not stated"
            if claim.mask is None
            else "same masking"
            if best and claim.mask == best.mask
            else f"masks {claim.mask}: not comparable"
        )

    rows: list[list[Cell]] = [
        [
            c.model,
            c.metric,
            Number(c.value),
            Number(c.chance),
            Number(best.test.get(c.metric) if best and c.mask in (None, best.mask) else None),
            remark(c),
        ]
        for c in claims
    ]
    columns = [
        "model",
        "metric",
        "claimed",
        "random ranking",
        f"{best.model if best else 'baseline'}, measured",
        "remark",
    ]
    return Table(
        "claims",
        "Claimed figures",
        columns,
        rows,
        "These are the authors' figures. recaudit did not measure or test them, and they may come from another split.",
    )


def recommendations_table(model: str, recommendations: Sequence[Recommendation]) -> Table:
    rows: list[list[Cell]] = [
        [
            r.item,
            r.title or "",
            Number(r.score),
            ", ".join(f"{why.title or why.item} ({why.contribution:+.3f})" for why in r.because),
        ]
        for r in recommendations
    ]
    return Table(
        "recommendations", f"Recommended by {model}", ["item", "title", "score", "likes that contributed most"], rows
    )
