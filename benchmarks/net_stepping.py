"""What it costs to step to another net, in a small study and in a large one.

python benchmarks/net_stepping.py
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

from napari_pnn import Study, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.nets import simulate_net
from napari_pnn.workflows.nets.viewing import Square, view_nets

FILES = 12


def study_of(folder, count):
    """`count` cropped 16-bit nets. All but the first few are further records of one file."""
    for number in range(FILES):
        write_tiff(folder / "images" / f"{number}.tif", simulate_net(number, 0.5), 0.124)
    new_study(folder / "study", folder / "images", "nets")
    study = Study(folder / "study")
    image, net = study.images()[0], study.points()[0]
    with study.history.edit("Add copies", undoable=False) as edit:
        for number in range(count - FILES):
            copy = edit.insert(replace(image, name=f"copy {number}"))
            edit.insert(replace(net, image_id=copy.id))
    return study


def step_ms(study, images):
    times = []
    for image in images:
        start = time.process_time()
        view_nets(study, image, Square(0, 0, 1e9))
        times.append(time.process_time() - start)
    return 1000 * min(times)


if __name__ == "__main__":
    print("nets    new net  net seen before  (least CPU time, ms)")
    for count in (FILES, 10_000):
        with tempfile.TemporaryDirectory() as folder, study_of(Path(folder), count) as study:
            first, *others = study.images()[:FILES]
            step_ms(study, [first])  # which reads every image once, for the bit depth
            print(f"{count:<7} {step_ms(study, others):7.1f} {step_ms(study, others):16.1f}")
