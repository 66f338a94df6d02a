"""What an analysis found, as the study stores it, and as words and tables for any view of it."""

from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from napari_pnn.report.wording import MISSING, listed, p_text
from napari_pnn.stats import ALPHA
from napari_pnn.study.cache import digest
from napari_pnn.study.records import Detection, Shape
from napari_pnn.study.store import Study
from napari_pnn.workflows.nets.analysis.settings import HEADLINE_SIZE, ClassifierSettings
from napari_pnn.workflows.nets.patterns import DESCRIPTOR_SETTINGS
from napari_pnn.workflows.points.review import awaiting_review

HND, INTENSITY, KEYPOINTS = "HND patterns", "WFA intensity", "Keypoint count"
Rows = list[dict[str, Any]]
OUTDATED = "Outdated: the study has been edited since. Compare the groups again."
_FACT = "net analysis"
_STUDY_SETTINGS = ("bits", *DESCRIPTOR_SETTINGS, "patterns", "seed", "vocabulary")


@dataclass(frozen=True)
class Classification:
    """Of the whole study or of one `subset`. If there is a `reason`, nothing was classified."""

    subset: str = ""
    reason: str = ""
    groups: list[str] = field(default_factory=list)
    # features, patterns, accuracy, sd, lowest, highest, balanced_accuracy
    scores: Rows = field(default_factory=list)
    # group, animal, features, patterns, repeats, and how often it was `called_second`
    calls: Rows = field(default_factory=list)
    further_calls: Rows = field(default_factory=list)
    p_values: dict[str, float] = field(default_factory=dict)  # by features
    labellings: int = 0
    is_exact: bool = False
    most_nets: int | None = None  # an animal, where the groups' numbers had to be evened out
    warnings: list[str] = field(default_factory=list)

    def score(self, features: str = HND) -> dict[str, Any]:
        """The headline row of `scores`, which is empty if there is none."""
        rows = (row for row in self.scores if row["features"] == features)
        return next((row for row in rows if row["patterns"] in (HEADLINE_SIZE, None)), {})

    @property
    def animals(self) -> list[int]:
        """How many there are in each of the two groups."""
        known = {(call["group"], call["animal"]) for call in self.calls}
        return [sum(group == name for group, _ in known) for name in self.groups]

    def headline(self) -> list[tuple[str, str]]:
        if self.reason:
            return []
        score = self.score()
        accuracy = f"{score['accuracy']:.0%} ± {100 * score['sd']:.0f}"
        p = [(p_text(self.p_values[HND]), "Permutation p")] if self.p_values else []
        return [
            (accuracy, f"Accuracy, {HEADLINE_SIZE} patterns"),
            *p,
            (f"{self.score(INTENSITY)['accuracy']:.0%}", "WFA intensity alone"),
            (f"{self.score(KEYPOINTS)['accuracy']:.0%}", "Keypoint count alone"),
        ]

    def figures(self) -> list[str]:
        """The headline as lines of text."""
        return [f"{meaning}: {value}" for value, meaning in self.headline()]

    def verdict(self) -> str:
        if self.reason:
            return self.reason
        pair = listed(f"{g} (n = {n})" for g, n in zip(self.groups, self.animals, strict=True))
        if not self.p_values:
            return f"Whether patterns tell {pair} apart better than chance was not tested."
        if self.p_values[HND] >= ALPHA:
            return f"There is no evidence that patterns tell {pair} apart better than chance."
        lead = self.score()["accuracy"] - self.score(INTENSITY)["accuracy"]
        if (more := round(lead * sum(self.animals), 1)) > 1:
            beside = f"They get {more:g} more animals right than WFA intensity alone does."
        else:
            beside = (
                "WFA intensity alone comes within one animal of that, or does better, so this "
                "does not show that structure says more than brightness."
            )
        return f"Patterns tell {pair} apart better than chance. {beside}"

    def tables(self) -> dict[str, tuple[str, pd.DataFrame]]:
        """By title, each with its caption."""
        labellings = f"{'all' if self.is_exact else 'a sample of'} {self.labellings} labellings"
        about_p = f" Each p is from {labellings}; that of {HND} allows for choosing the best L."
        share = f"the percentage of repeats in which it was called {self.groups[1]}."
        tables = {
            "Accuracy": (
                f"Accuracy over the repeats.{about_p if self.p_values else ''}",
                self._accuracy_table(),
            ),
            "Confusion": (
                "What each group's animals were called, summed over the repeats.",
                self._confusion_table(),
            ),
            "Predictions": (f"For each animal, {share}", self._animal_table()),
        }
        if not self.further_calls:
            return tables
        about_further = (
            "Further groups, by models trained on both of the pair. A model can only answer with "
            "one of those, even for an animal that is like neither."
        )
        return tables | {
            "Further groups": (about_further, self._confusion_table(further=True)),
            "Further predictions": (
                f"For each of their animals, {share}",
                self._animal_table(further=True),
            ),
        }

    def _accuracy_table(self) -> pd.DataFrame:
        def spread(row: dict[str, Any], text: str) -> str:
            return text.format(**row) if row["patterns"] else MISSING

        def p(features: str) -> str:
            text = p_text(self.p_values[features]) if self.p_values else MISSING
            return f"{text} (best L)" if self.p_values and features == HND else text

        return pd.DataFrame(
            {
                "Classified by": _title(row),
                "Accuracy": f"{row['accuracy']:.1%}",
                "SD": spread(row, "{sd:.1%}"),
                "Range": spread(row, "{lowest:.0%} to {highest:.0%}"),
                "Balanced": f"{row['balanced_accuracy']:.1%}",
                "Permutation p": p(row["features"]),
            }
            for row in self.scores
        )

    def _confusion_table(self, further: bool = False) -> pd.DataFrame:
        """How often the animals of each true group were called by each name, over all repeats."""
        calls = pd.DataFrame(self.further_calls if further else self.calls, dtype=object)
        calls["Classified by"] = [_title(call) for call in calls.to_dict("records")]
        keys = ["group", "Classified by"] if further else ["Classified by", "group"]
        sums = calls.groupby(keys, sort=False)[["repeats", "called_second"]].sum().astype(int)
        counts = (sums["repeats"] - sums["called_second"], sums["called_second"])
        columns = [f"Called {group}" for group in self.groups]
        table = pd.concat(counts, axis=1, keys=columns)
        table[f"% called {self.groups[0]}"] = (100 * counts[0] / sums["repeats"]).round(1)
        if not further:  # Rows in the order of the columns, so that the diagonal is what is right.
            table = table.reindex(self.groups, level="group")
        return table.reset_index().rename(columns={"group": "True group"})

    def _animal_table(self, further: bool = False) -> pd.DataFrame:
        """For each animal, the percentage of repeats in which it was called the second group."""
        rows: dict[tuple[str, str], dict[str, Any]] = {}
        for call in self.further_calls if further else self.calls:
            row = rows.setdefault(
                (call["group"], call["animal"]), {"Group": call["group"], "Animal": call["animal"]}
            )
            row[_title(call, brief=True)] = round(100 * call["called_second"] / call["repeats"])
        return pd.DataFrame(rows.values())


@dataclass(frozen=True)
class NetAnalysis:
    inputs: str
    settings: dict[str, Any]
    by: str | None
    whole: Classification
    subsets: list[Classification]
    tests: Rows  # of shares and intensity, worded for reading
    warnings: list[str]
    report: str = ""  # the file, if one was written

    def is_current(self, study: Study) -> bool:
        return self.inputs == analysis_inputs(study)

    def store(self, study: Study) -> None:
        study.record_fact(_FACT, asdict(self), "Compare groups")


def stored_analysis(study: Study) -> NetAnalysis | None:
    """The last analysis of the study's nets. Ask it whether it `is_current`."""
    if (stored := study.fact(_FACT)) is None:
        return None
    whole, *subsets = (Classification(**each) for each in [stored["whole"], *stored["subsets"]])
    return NetAnalysis(**stored | {"whole": whole, "subsets": subsets})


def describing_settings(study: Study) -> dict[str, Any]:
    settings = study.settings
    return {name: getattr(settings, name) for name in _STUDY_SETTINGS}


def analysis_inputs(study: Study) -> str:
    """A digest of all that a user can change and the analysis or its report reads."""
    images = [
        (i.id, i.pixel_identity, i.pixel_um, i.animal, i.group, i.extras, i.acquisition)
        for i in study.images()
    ]
    nets = study.accepted_values("id", "z", "y", "x", "tag", "excluded")
    shapes = [vars(shape) for shape in study.records(Shape)]
    settings = describing_settings(study), asdict(study.settings_for(ClassifierSettings))
    unblinded = [round_.id for round_ in study.rounds.all() if round_.is_unblinded]
    density = shapes and _density_inputs(study)
    return digest(settings, images, nets, shapes, density, unblinded, awaiting_review(study))


def _density_inputs(study: Study) -> object:
    settings, complete = study.settings, [image.id for image in study.images() if image.complete]
    found = [(each.image_id, each.model, len(each.found)) for each in study.records(Detection)]
    return settings.model, settings.threshold, complete, found


def _title(row: Any, brief: bool = False) -> str:
    if not row["patterns"]:
        return str(row["features"])
    return f"L = {row['patterns']}" if brief else f"{row['features']}, L = {row['patterns']}"
