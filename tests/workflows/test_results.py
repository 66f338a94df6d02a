"""From a study to what a paper states, with counts that can be worked out by hand."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.ndimage import gaussian_filter

import napari_pnn as pnn
from napari_pnn.cli import main
from napari_pnn.formats.images import write_tiff
from napari_pnn.stats.image_quality import quality_of
from napari_pnn.workflows.cohort.animals import assign
from napari_pnn.workflows.cohort.blind_counting import set_counting_blind
from napari_pnn.workflows.common.provenance import provenance_sections
from napari_pnn.workflows.points import review
from tests.spines.scenes import UPPER, draw, recorded

# Spines on the left and the right dendrite of each animal.
COUNTS = {"WT": [(4, 5), (6, 6), (5, 7)], "KO": [(5, 10), (4, 11), (7, 11)]}


@pytest.fixture(scope="module")
def two_sided(tmp_path_factory):
    """The knockouts were imaged with more noise."""
    folder, light, random = tmp_path_factory.mktemp("sides"), draw([50]), np.random.default_rng(0)
    for group, animal, side in product(COUNTS, range(3), ("left", "right")):
        pixels = recorded(light) + random.integers(0, 100 if group == "KO" else 1, light.shape)
        file = folder / "images" / group / f"{group}{animal}" / f"{side}.tif"
        write_tiff(file, pixels.astype(np.uint16), 0.1, 0.5)
    pnn.new_study(folder / "study", folder / "images", "spines")
    with pnn.Study(folder / "study") as study:
        for image in study.images():
            side = image.name.rpartition("/")[2].removesuffix(".tif")
            count = COUNTS[image.group][int(image.animal[-1])][side == "right"]
            assign(study, [image], side=side)
            pnn.trace_dendrite(study, image, UPPER)
            review.revise(study, image, add=[(4, 38, 30 + 20 * n) for n in range(count)])
            review.mark_complete(study, study.image(image.id))
    return folder / "study"


def test_genotype_by_side_is_a_mixed_design_and_noise_is_named_as_a_confound(two_sided, tmp_path):
    arguments = ["spines", "analyse", str(two_sided), "--out", str(tmp_path)]
    assert main([*arguments, "--factors", "group", "Side"]) == 0
    tests = pd.read_csv(tmp_path / "tests.csv").query("measure == 'density_per_um'")
    p = tests.set_index("term").p
    wild, knockout = np.array(list(COUNTS.values()))
    # With two levels each, the terms are t-tests on each animal's sum and difference.
    sums = stats.ttest_ind(wild.sum(1), knockout.sum(1))
    differences = stats.ttest_ind(np.diff(wild)[:, 0], np.diff(knockout)[:, 0])
    assert p["group"] == pytest.approx(sums.pvalue, 0.05)
    assert p["group:side"] == pytest.approx(differences.pvalue, 0.05)
    assert "KO vs WT in left" in p
    assert len(pd.read_csv(tmp_path / "animals.csv")) == 12

    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("Spine density (per µm), from full review") < page.index("<h2>Methods")
    assert "confounded with group: noise" in page and "confounded with side" not in page
    for fact in ("pixel size 0.1 µm, z step 0.5 µm", "napari-pnn 0.", "side (within animals)"):
        assert fact in page
    assert "<text" in (tmp_path / "figures/density_per_um.svg").read_text("utf-8")
    assert (tmp_path / "figures/typical-dendrites.png").is_file()


def test_the_tested_density_is_the_one_in_the_table_of_animals(two_sided):
    with pnn.Study(two_sided) as study:
        analysis = pnn.analyse_spines(study)
    tested = analysis.findings.results.by_animal.set_index("animal")["Spine density (per µm)"]
    listed = analysis.tables.animals.set_index("animal")["reviewed_per_um"]
    assert tested.to_dict() == pytest.approx(listed.to_dict())
    assert tested["WT0"] == pytest.approx(9 / 52, 0.02)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"factors": ["sex"]}, "no column 'sex'"),
        ({"factors": ["side", "side"]}, "different factors"),
        ({"control": "saline"}, "'saline' is none of WT; KO"),
    ],
)
def test_a_design_that_the_study_cannot_have_is_refused(two_sided, choices, cause):
    with pnn.Study(two_sided) as study, pytest.raises(pnn.InputError, match=cause):
        pnn.analyse_spines(study, **choices)


def test_image_quality_of_a_line_with_known_width_and_noise():
    line = np.zeros((300, 300))
    line[150] = 5000
    for sigma in (1.5, 2.5):
        plane = gaussian_filter(line, sigma) + np.random.default_rng(0).normal(100, 20, line.shape)
        quality = quality_of(plane)
        assert quality.resolution_px == pytest.approx(2.355 * sigma, rel=0.1)
        assert quality.noise == pytest.approx(20, rel=0.1)
    assert quality_of(line.clip(0, 4095)).saturated_share == pytest.approx(1 / 300)


def test_a_threshold_changed_in_view_is_not_called_blind(spines):
    def verdict():
        return " ".join(getattr(b, "text", "") for b in provenance_sections(spines, {})[0].blocks)

    review.set_threshold(spines, 0.3)  # before anything was counted
    set_counting_blind(spines, True)
    review.revise(spines, spines.images()[0], add=[(1, 20, 20)])
    set_counting_blind(spines, False)
    assert "All edits by hand (1) were made blind" in verdict()
    review.set_threshold(spines, 0.6)
    assert "All edits" not in verdict() and "0.60" in verdict() and "0.30" not in verdict()
