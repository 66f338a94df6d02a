"""How often groups that do not differ are called different, for each design, in simulation.

Animals differ from each other, and each value is a density: Poisson counts over 20 to 180 µm.

python benchmarks/designs_null.py [--studies N]
"""

import argparse
from itertools import product

import numpy as np

from napari_pnn.stats import ALPHA
from napari_pnn.stats.anova import effect

# Animals in each group, levels of the factors between and within animals, each group's spread.
DESIGNS = {
    "3 groups": ((5, 5, 5), (3,), (), None),
    "3 groups, unbalanced": ((3, 5, 8), (3,), (), None),
    "2 × 2": ((5, 5, 5, 5), (2, 2), (), None),
    "2 × 2, unbalanced": ((3, 6, 4, 8), (2, 2), (), None),
    "2 × 2, small groups more variable": ((3, 6, 4, 8), (2, 2), (), (2, 1, 2, 1)),
    "4 days": ((6,), (), (4,), None),
    "2 groups × 2 sides": ((5, 5), (2,), (2,), None),
    "2 groups × 3 regions, unbalanced": ((4, 8), (2,), (3,), (2, 1)),
    "2 sides × 3 regions": ((6,), (), (2, 3), None),
}


def simulate_group(random, animals, cells, spread):
    own = random.normal(0, 0.12 * spread, (animals, 1))
    # A drift makes neighbouring days alike, against the sphericity that a plain ANOVA assumes.
    drift = random.normal(0, 0.06 * spread, (animals, cells)).cumsum(axis=1)
    length_um = random.uniform(20, 180, (animals, cells))
    return random.poisson(np.clip(1 + own + drift, 0, None) * length_um) / length_um


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=2000)
    studies, random = parser.parse_args().studies, np.random.default_rng(0)
    for name, (sizes, between, within, spreads) in DESIGNS.items():
        levels, cells = (*between, *within), int(np.prod(within))
        terms = [term for term in product((True, False), repeat=len(levels)) if any(term)]
        false_alarms = np.zeros(len(terms))
        for _ in range(studies):
            groups = [
                simulate_group(random, size, cells, spread)
                for size, spread in zip(sizes, spreads or [1] * len(sizes), strict=True)
            ]
            false_alarms += [effect(groups, levels, term).p < ALPHA for term in terms]
        print(f"{name:36}", *(f"{rate:.1%}" for rate in false_alarms / studies))
    print(f"Chance alone: {ALPHA:.0%} ± {1.96 * np.sqrt(ALPHA * (1 - ALPHA) / studies):.1%}")


if __name__ == "__main__":
    main()
