import json
import re

import numpy as np
import pytest
import safetensors.numpy

from napari_pnn import InputError, Study, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.nets import simulate_net
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.nets.ratings import rounds as rating
from napari_pnn.workflows.nets.ratings.portable import (
    export_round,
    merge_answers,
    open_round_file,
    save_answers,
)

MARKER, SEED = "zqleak", 918273645


@pytest.fixture
def study(tmp_path):
    """Every name is a marker, and the size of an image tells its group."""
    home = tmp_path / MARKER
    for number, side in enumerate([200] * 5 + [170] * 4 + [90]):
        net = simulate_net(number, 0.2 + 0.07 * number)[100:, 100:][:side, :side]
        name = f"{MARKER}{side}/{MARKER}{number % 2}/{MARKER}{number}.tif"
        write_tiff(home / "images" / name, net, 0.124)
    new_study(home / "study", home / "images", "nets")
    with Study(home / "study") as study:
        change_settings(study, seed=SEED)
        rating.start_round(study, "all")
        yield study


@pytest.fixture
def file(study, tmp_path):
    export_round(study, path := tmp_path / "abroad/nets.pnnround")
    return path


def rate_abroad(file, answers, name="guest"):
    with Study(open_round_file(file)) as abroad:
        rater = rating.join_round(abroad.rounds.open(), name)
        for answer in answers:
            rater.rate(len(rater.ratings()), answer)
        save_answers(abroad, saved := file.with_name(f"answers-{len(rater.ratings())}.json"))
        return saved, [abroad.rounds.open().tile(net) for net in rater.sequence]


def test_every_byte_of_the_file_is_a_pixel_a_random_code_or_the_same_for_all(study, file):
    content = file.read_bytes()
    for secret in (MARKER, str(SEED), ".tif", "pattern", "group", "animal"):
        assert not any(secret.encode(code) in content for code in ("utf-8", "utf-16-le"))
    length = int.from_bytes(content[:8], "little")
    header = json.loads(content[8 : 8 + length])
    (label,) = header.pop("__metadata__").values()
    assert set(json.loads(label)) == {"format", "version", "round", "pixel_um"}
    assert all(re.fullmatch("[0-9a-f]{16}", code) for code in header)
    assert {(e["dtype"], *e["shape"]) for e in header.values()} == {("U8", 139, 139)}
    assert len(content) == 8 + length + 10 * 139 * 139
    assert sorted(header, key=lambda code: header[code]["data_offsets"]) == sorted(header)
    for tile in safetensors.numpy.load(content).values():
        assert min(np.ptp(tile[0]), np.ptp(tile[:, -1])) > 0, "no border tells a smaller image"


def test_the_same_study_and_seed_give_other_codes_in_another_order(study):
    study.rounds.open().unblind()
    rating.start_round(study, "all")
    study.rounds.open().unblind()
    first, second = study.rounds.all()
    assert not set(first.codes().values()) & set(second.codes().values())
    assert list(first.key().values()) != list(second.key().values())


def test_answers_come_back_to_the_nets_that_were_seen_however_often_they_are_merged(study, file):
    round_ = study.rounds.open()
    rating.join_round(round_, "Guest").rate(0, "unsure")
    half, _ = rate_abroad(file, ["weak"] * 6)
    whole, seen = rate_abroad(file, ["strong"] * 6)
    for answers in (half, whole, half, whole):
        merge_answers(study, answers)
    namesake, guest = round_.raters()
    assert [answer for answer, _ in namesake.ratings()] == ["unsure"]
    assert [answer for answer, _ in guest.ratings()] == ["weak"] * 6 + ["strong"] * 6
    assert guest.name == "guest (2)" and guest.finished
    np.testing.assert_array_equal([round_.tile(net) for net in guest.sequence], seen)
    with Study(open_round_file(file)) as abroad, pytest.raises(InputError, match="came from"):
        abroad.rounds.open().unblind()


def test_wrong_files_are_refused_and_change_nothing(study, file):
    answers, _ = rate_abroad(file, ["weak"])
    good = json.loads(answers.read_text())
    (guest,) = good["raters"]
    for cause, change in {
        "another study": {"round": "0" * 16},
        "codes": {"raters": [guest, guest | {"sequence": ["x"]}]},
        "damaged": {"raters": [guest | {"answers": [["huge", "2027-01-01T00:00:00Z"]]}]},
        "not a file of raters' answers": {"format": "napari-pnn vocabulary"},
    }.items():
        answers.write_text(json.dumps(good | change))
        with pytest.raises(InputError, match=cause):
            merge_answers(study, answers)
    answers.write_text(json.dumps(good))
    study.rounds.open().unblind()
    with pytest.raises(InputError, match="unblinded"):
        merge_answers(study, answers)
    assert study.rounds.all()[0].raters() == []
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        open_round_file(file)
