"""The layout of a detector network's output.

Its maps are (layer, channel, y, x), with a cell for every `STRIDE` pixels. Layer 1 describes the second object where
two overlap. The channels are listed below, followed by one for each class.
"""

STRIDE = 2
LAYERS = 2
OBJECT, QUALITY, SIDES, CLASSES = 0, 1, slice(2, 6), slice(6, None)
"""Logits of being in an object and of the box's IoU; the logarithm of the distance to each side, in `REACH`s."""
REACH = 8.0
