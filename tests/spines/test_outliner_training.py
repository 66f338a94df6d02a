import cv2
import numpy as np
import torch
from safetensors.numpy import save_file

from napari_pnn.cli import main
from napari_pnn.pretraining import outlines
from napari_pnn.spines.morphology import network
from napari_pnn.spines.morphology.types import OutlinerCard
from tests.spines.scenes import draw


def test_the_numpy_network_answers_as_the_trained_one(tmp_path):
    torch.manual_seed(0)
    trained, crops = outlines._Network(), np.random.default_rng(0).random((3, 64, 64, 2), "f4")
    inputs = torch.from_numpy(np.array(list(map(network.network_input, crops)))).permute(0, 3, 1, 2)
    trained(inputs)  # so that the batch norms have something to fold in
    save_file(trained.for_numpy(), tmp_path / "weights.safetensors")
    expected = trained(inputs).sigmoid().detach().numpy()
    found = [(maps.spine, maps.shaft) for maps in network.predict(crops, tmp_path)]
    np.testing.assert_allclose(found, expected[:, :2], rtol=1e-4)


def test_the_command_writes_weights_and_their_card(tmp_path):
    image = 200 * draw(rows=[50], heads=[(42, 100, 0.8, 1)])[4]
    masks = cv2.circle(np.zeros(image.shape, np.uint8), (100, 42), 4, 1, -1)
    for name, pixels in (("images", image), ("masks", masks)):
        (tmp_path / name).mkdir()
        cv2.imwrite(str(tmp_path / name / "a.png"), pixels.clip(0, 255).astype(np.uint8))
    (tmp_path / "points.csv").write_text("image,y,x,mask,type\na.png,42,100,1,ball\n")
    (tmp_path / "scoring.json").write_text('{"pixel_um": 0.1}')
    command = ["spines", "pretrain-outlines", str(tmp_path), "--out", str(tmp_path / "out")]
    assert main([*command, "--steps=4", "--simulated=3"]) == 0
    card = OutlinerCard.model_validate_json((tmp_path / "out/card.json").read_bytes())
    assert np.shape(card.type_weights) == (4, 4)
    (maps,) = network.predict(np.ones((1, 64, 64, 2), "f4"), tmp_path / "out")
    assert np.isfinite(maps.spine).all()
