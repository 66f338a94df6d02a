"""Find small things in images and stacks: networks, prediction, training and scoring.

`card` and `scoring` do not import torch, which takes seconds; the other modules do.
"""
