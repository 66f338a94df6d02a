import numpy as np
import pandas as pd
import pytest

from napari_pnn import InputError
from napari_pnn.cli import main
from napari_pnn.detector.card import SHIPPED_MODELS, read_card
from napari_pnn.workflows.learning.evaluate import evaluate_model
from napari_pnn.workflows.learning.teach import teach
from napari_pnn.workflows.points import models
from tests.builders import state
from tests.teaching.studies import SPOTS, altered_model, spot_study


def doubt_about_spots(study, model):
    matchings = evaluate_model(study, model).matchings.values()
    return 1 - np.mean([np.sort(each.scores)[-len(SPOTS) :].sum() for each in matchings]) / len(
        SPOTS
    )


def test_a_better_model_is_taken_up_and_that_can_be_undone(tmp_path):
    with spot_study(tmp_path) as study:
        models.use_model(study, altered_model(tmp_path / "strict", threshold=0.99))
        before = study.settings
        taught = teach(study, tmp_path / "mine", steps=12)
        assert taught.comparison.is_by_animal and taught.comparison.labels == 25
        assert taught.comparison.new.f1 > 0.9 > taught.comparison.old.f1
        # The network itself has learned, and not only its threshold.
        old, new = (doubt_about_spots(study, model) for model in (tmp_path / "strict", None))
        assert new < 0.8 * old
        card = read_card(tmp_path / "mine")
        assert models.find_model(None, study) == taught.folder
        assert (read_card(taught.folder), study.settings.threshold) == (card, card.threshold)
        assert "trained on 1 of these images" in evaluate_model(study).summary

        again = teach(study, steps=1)
        assert "not better" in again.summary
        assert models.find_model(None, study) == taught.folder
        study.history.undo(None)
        assert study.settings == before


@pytest.mark.parametrize("architecture", ["window3", "window7"])
def test_the_commands_train_the_papers_networks_and_evaluate(tmp_path, capsys, architecture):
    with spot_study(tmp_path, animals=1) as study:
        out = tmp_path / "model"
        train = ["train", study.folder, "--out", out, "--architecture", architecture, "--steps", 2]
        evaluate = ["evaluate", study.folder, "--model", out, "--out", tmp_path / "results"]
        for command in (train, evaluate, ["models", study.folder]):
            assert main(["spines", *map(str, command)]) == 0
        printed = capsys.readouterr().out
        assert "All labels are of one place" in printed and "* spines" in printed
        assert read_card(out).architecture == architecture and study.settings.model is None
        result = evaluate_model(study, out).figures
        assert f"F1 {result.f1:.3f}, AP {result.ap:.3f}" in printed
        mistakes = pd.read_csv(tmp_path / "results/mistakes.csv")
        assert (mistakes.mistake == "miss").sum() == round(25 * (1 - result.recall))


def test_cancelling_and_bad_input_leave_everything_as_it_was(tmp_path, spines):
    def cancel(step, loss):
        raise KeyboardInterrupt

    with pytest.raises(InputError, match="no accepted spines"):
        teach(spines)
    with spot_study(tmp_path / "spots") as study:
        before = state(study)
        with pytest.raises(KeyboardInterrupt):
            teach(study, tmp_path / "out", steps=5, on_loss=cancel)
        with pytest.raises(InputError, match="is not a model"):
            teach(study, study.image_folder)
        with pytest.raises(InputError, match="no architecture"):
            teach(study, architecture="yolo")
        assert state(study) == before
        assert not study.models_folder.exists() and not (tmp_path / "out").exists()


def test_a_model_passes_to_a_colleague_whatever_its_name(tmp_path, spines):
    source = altered_model(tmp_path / "theirs", name="../<b>GFP: 2/3", threshold=0.4)
    models.give_model(source, tmp_path / "gift.zip")
    models.take_model(spines, tmp_path / "gift.zip")
    (copy,) = spines.models_folder.iterdir()
    assert read_card(copy) == read_card(source) and spines.settings.model is None
    models.use_model(spines, models.find_model("../<b>GFP: 2/3", spines))
    assert [m.folder for m in models.list_models(spines) if m.is_in_use] == [copy]
    assert spines.settings.threshold == 0.4


def test_damaged_models_are_refused_by_the_name_of_their_file(tmp_path, spines):
    models.give_model(altered_model(tmp_path / "bad", digest="0"), tmp_path / "bad.zip")
    (tmp_path / "text.zip").write_text("no zip")
    for name in ("bad.zip", "text.zip", "absent.zip"):
        with pytest.raises(InputError, match=name):
            models.take_model(spines, tmp_path / name)
    assert not spines.models_folder.exists()


def test_fields_have_their_own_models_radius_and_words(tmp_path):
    with spot_study(tmp_path, kind="fields", pixel_um=2.0) as study:
        with pytest.raises(InputError, match="finds spines"):
            models.use_model(study, SHIPPED_MODELS / "spines")
        models.use_model(study, altered_model(tmp_path / "coarse", name="Mine", pixel_um=2.0))
        listed = [model.card for model in models.list_models(study)]
        assert "Mine" in [card.name for card in listed]
        assert read_card(SHIPPED_MODELS / "spines") not in listed
        taught = teach(study, architecture="window3", steps=1)
        assert read_card(taught.folder).pixel_um > 1 and "25 nets" in taught.summary
        assert "distance is 10 µm" in evaluate_model(study).summary
