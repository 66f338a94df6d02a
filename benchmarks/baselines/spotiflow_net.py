"""Spotiflow, with its own default network, loss, augmentation and training loop."""

import tempfile

import torch
from lightning.pytorch.loggers import CSVLogger
from spotiflow.model import Spotiflow, SpotiflowModelConfig

from baselines.protocol import BATCH, CROP, DEVICE, PIXEL_UM, as_model, planes
from napari_pnn.detector.normalisation import normalise

STEPS_AN_EPOCH = 100


def prepared(images):
    scaled = [image.at_working_scale(PIXEL_UM) for image in images]
    pixels = [normalise(torch.from_numpy(image.stack)[None])[0, 0].numpy() for image in scaled]
    return pixels, [image.positives[:, 1:] for image in scaled]


def train(images, steps):
    network = Spotiflow(SpotiflowModelConfig())
    epochs = max(steps // STEPS_AN_EPOCH, 1)
    budget = {"num_epochs": epochs, "num_train_samples": steps // epochs * BATCH}
    with tempfile.TemporaryDirectory() as scratch:
        network.fit(
            *prepared(images),
            *prepared(planes("val")[::8]),
            save_dir=scratch,
            default_root_dir=scratch,
            train_config={"crop_size": CROP, "batch_size": BATCH, **budget},
            device=DEVICE.type,
            logger=CSVLogger(scratch),
            deterministic=False,
            normalizer=None,
        )

    def find(plane):
        options = {"normalizer": None, "verbose": False, "device": DEVICE.type}
        yx, details = network.predict(plane[0, 0].cpu().numpy(), prob_thresh=0.02, **options)
        return yx, details.prob

    return as_model("spotiflow", find)
