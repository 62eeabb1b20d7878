"""Writing a label image."""

import io

import numpy as np
import tifffile


def mask_file(labels: np.ndarray) -> bytes:
    """A compressed TIFF of 16 bits, or of 32 where the labels need them."""
    file = io.BytesIO()
    labels = labels.astype(np.uint16 if labels.max() < 2**16 else np.uint32, copy=False)
    tifffile.imwrite(file, labels, compression="zlib", compressionargs={"level": 1}, metadata=None, maxworkers=1)
    return file.getvalue()
