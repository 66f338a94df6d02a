"""What the raters said, as tables. A round gives none until it is unblinded."""

from collections import Counter

import numpy as np
import pandas as pd

from napari_pnn.stats.agreement import ordinal_alpha, ordinal_alpha_interval
from napari_pnn.study.ratings import ANSWERS, STRENGTHS, Round, Scope
from napari_pnn.study.store import Study

_LEVELS = ("low", "middle", "high")
TRAITS = {
    "shape": ("circular", "elongated", "inconsistent"),
    "intensity": _LEVELS,
    "density": _LEVELS,
    "branching": _LEVELS,
}
_RANK = {strength: rank for rank, strength in enumerate(STRENGTHS)}


def rating_tables(study: Study) -> dict[str, pd.DataFrame]:
    """The tables of all unblinded rounds, by name, each with the round's number in front."""
    rounds = {r.id: round_tables(r) for r in study.rounds.all() if r.is_unblinded}
    names = dict.fromkeys(name for tables in rounds.values() for name in tables)
    return {
        name: pd.concat({n: t[name] for n, t in rounds.items() if name in t}, names=["round", None])
        .reset_index("round")
        .reset_index(drop=True)
        for name in names
    }


def round_tables(round_: Round) -> dict[str, pd.DataFrame]:
    """Only a net's first showing counts, except for consistency; "unsure" counts as no answer."""
    ratings, descriptions = _ratings(round_), _descriptions(round_)
    shown = pd.DataFrame(map(vars, round_.key().values()))
    tables = {"ratings": ratings, "descriptions": descriptions, "pattern_makeup": _makeup(shown)}
    if not descriptions.empty:
        tables["consensus_traits"] = _consensus(descriptions)
    if ratings.empty:
        return tables
    first = ratings[~ratings.repeat]
    tables |= {
        "rater_agreement": _agreement(first),
        "rater_consistency": _consistency(ratings),
        "ratings_by_pattern": _counts(first, ["rater", "pattern"]).reset_index(),
        "cluster_agreement": _cluster_agreement(first),
    }
    if round_.scope is not Scope.TYPICAL:  # those are no fair sample of any animal
        tables["rating_shares"] = _shares(first, ["group", "animal"])
        tables["rating_shares_by_rater"] = _shares(first, ["rater", "group", "animal"])
    return tables


def _ratings(round_: Round) -> pd.DataFrame:
    key, rows = round_.key(), []
    for rater in round_.raters():
        for place, (answer, time) in enumerate(rater.ratings()):
            net = key[rater.sequence[place]]
            what = net.image, net.animal, net.group, net.point_id, net.pattern
            rows.append((rater.name, place + 1, *what, answer, time))
    columns = ["rater", "position", "image", "animal", "group", "id", "pattern", "rating", "time"]
    table = pd.DataFrame(rows, columns=columns)
    table.insert(columns.index("time"), "repeat", table.duplicated(["rater", "id"]))
    return table.assign(study_shown_during_round=round_.times_revealed)


def _descriptions(round_: Round) -> pd.DataFrame:
    key, fields = round_.key(), (*TRAITS, "description")
    rows = []
    for rater in round_.raters():
        for gallery, answers in rater.descriptions().items():
            pattern = key[rater.galleries[gallery][0]].pattern
            rows.append((rater.name, pattern, gallery, *(answers.get(f, "") for f in fields)))
    table = pd.DataFrame(rows, columns=["rater", "pattern", "shown_as", *fields])
    return table.sort_values(["pattern", "rater"])


def _consensus(descriptions: pd.DataFrame) -> pd.DataFrame:
    """A trait holds where more than half of those who answered chose it."""
    rows = []
    for pattern, described in descriptions.groupby("pattern"):
        for trait in TRAITS:
            if votes := Counter(filter(None, described[trait])):
                ((value, agreeing),) = votes.most_common(1)
                consensus = value if 2 * agreeing > votes.total() else "no majority"
                rows.append((pattern, trait, consensus, agreeing, votes.total()))
    return pd.DataFrame(rows, columns=["pattern", "trait", "consensus", "agreeing", "raters"])


def _makeup(shown: pd.DataFrame) -> pd.DataFrame:
    nets = pd.crosstab(shown.pattern, shown.group)
    shares = nets.div(nets.sum(axis=1), axis=0)
    return pd.DataFrame({"nets": nets.stack(), "share": shares.stack()}).reset_index()


def _counts(ratings: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    answers = pd.DataFrame({answer: ratings.rating == answer for answer in ANSWERS})
    return answers.groupby([ratings[column] for column in by]).sum()


def _strength_counts(ratings: pd.DataFrame) -> np.ndarray:
    return _counts(ratings, ["id"])[list(STRENGTHS)].to_numpy()


def _agreement(first: pd.DataFrame) -> pd.DataFrame:
    counts = _strength_counts(first)
    low, high = ordinal_alpha_interval(counts)
    row = {"raters": first.rater.nunique(), "nets": int((counts.sum(axis=1) > 1).sum())}
    return pd.DataFrame([row | {"alpha": ordinal_alpha(counts), "low": low, "high": high}])


def _consistency(ratings: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for rater, own in ratings.groupby("rater"):
        counts = _strength_counts(own)
        twice = counts[counts.sum(axis=1) > 1]
        same = np.mean((twice > 0).sum(axis=1) == 1) if len(twice) else np.nan
        rows.append((rater, len(twice), same, ordinal_alpha(twice)))
    return pd.DataFrame(rows, columns=["rater", "repeats", "same_answer", "alpha"])


def _cluster_agreement(first: pd.DataFrame) -> pd.DataFrame:
    # Imported here because they take a second, which opening a study should not wait for.
    from scipy.stats import kendalltau
    from sklearn.metrics import adjusted_rand_score

    rows = []
    for rater, own in first[first.rating.isin(STRENGTHS)].groupby("rater"):
        ranks, tau, rand = own.rating.map(_RANK), np.nan, np.nan
        if ranks.nunique() > 1 and own.pattern.nunique() > 1:
            tau = kendalltau(own.pattern, ranks).statistic
            rand = adjusted_rand_score(own.pattern, ranks)
        rows.append((rater, len(own), tau, rand))
    return pd.DataFrame(rows, columns=["rater", "nets", "kendall_tau", "adjusted_rand"])


def _shares(first: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    counts = _counts(first, by)
    decided = counts[list(STRENGTHS)]
    totals = {"nets": first.groupby(by).id.nunique(), "ratings": decided.sum(axis=1)}
    shares = decided.div(totals["ratings"], axis=0).add_prefix("share_")
    return pd.DataFrame({**totals, "unsure": counts.unsure}).join(shares).reset_index()
