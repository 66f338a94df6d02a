"""Find small things in images and stacks: networks, prediction, training and scoring.

Importing torch takes seconds. `card`, `detections`, `labels`, `rescoring`, `scoring` and `slabs`
do without it.
"""
