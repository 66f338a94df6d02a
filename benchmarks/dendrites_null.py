"""How often groups that do not differ are called different, in simulated studies of spines.

Dendrites, points and head sizes are drawn without pixels, and go through the tables and tests of
`spines analyse`. Animals differ from each other, and in how many dendrites they give.

python benchmarks/dendrites_null.py [--studies N]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

from napari_pnn.spines.centrelines import Centreline
from napari_pnn.stats.groups import ALPHA, compare_groups
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Image, Origin, Point, Status
from napari_pnn.workflows.spines.layout import Layout
from napari_pnn.workflows.spines.measuring import Census
from napari_pnn.workflows.spines.report import MEASURES, compared_items
from napari_pnn.workflows.spines.tables import SpineTables

FILE = {"path": "", "series": 0, "channel": 0, "fingerprint": "", "dtype": "uint8", "bits": 8}
FIELD = {"planes": 1, "height": 100, "width": 100, "pixel_um": 1.0, "z_um": None}
BY_HAND = {"origin": Origin.MANUAL, "status": Status.ACCEPTED}


def simulate_animal(rng, number, group):
    name = str(number)
    image = Image(id=number, name=name, animal=name, group=group, complete=True, **FILE, **FIELD)
    density, head_um = 0.8 * rng.lognormal(0, 0.2), 0.6 * rng.lognormal(0, 0.1)
    dendrites, points = [], []
    for row in range(rng.integers(2, 7)):
        length = rng.uniform(10, 30)
        legs = [[[0, 10 * row, 0], [0, 10 * row, length]]]
        dendrites.append(Dendrite(image_id=number, number=row, legs=legs, **BY_HAND))
        along = rng.uniform(0, length, rng.poisson(density * rng.lognormal(0, 0.15) * length))
        points += [Point.at(image, (0, 10 * row + 1, x), **BY_HAND) for x in along]
    lines = [Centreline(dendrite.path) for dendrite in dendrites]
    sizes = {"head_diameter_um": head_um * rng.lognormal(0, 0.25, len(points))}
    return Census(Layout(image, dendrites, lines, 3.5), points, None), sizes


def verdicts(rng, animals):
    drawn = [simulate_animal(rng, n, "ab"[n % 2]) for n in range(2 * animals)]
    tables = SpineTables.of([one for one, _ in drawn], dict(enumerate(s for _, s in drawn)))
    items = compared_items(tables, "reviewed")
    density, head = (tests := compare_groups(items, list(MEASURES))).itertuples()
    pooled = (rows["head_diameter_um"].dropna() for _, rows in items.groupby("group"))
    return {
        "density, Welch": density.p_welch,
        "density, permutation": density.p_permutation,
        "head, Welch": head.p_welch,
        "head, permutation": head.p_permutation,
        "either, Welch with Holm": tests["p_welch_holm"].min(),
        "head, t-test on pooled spines (not offered)": ttest_ind(*pooled).pvalue,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=400)
    studies, rng = parser.parse_args().studies, np.random.default_rng(0)
    rates = pd.DataFrame(verdicts(rng, animals=5) for _ in range(studies)).lt(ALPHA).mean()
    print(rates.round(3).to_string())
    print(f"Chance alone: {ALPHA} ± {1.96 * np.sqrt(ALPHA * (1 - ALPHA) / studies):.3f}")


if __name__ == "__main__":
    main()
