"""Simulated exports of an Opera or Operetta."""

import numpy as np
import tifffile

CAMERA_PIXEL_UM = 6.45
NAMESPACE = "http://www.perkinelmer.com/PEHH/HarmonyV5"


def write_image(path, pixels=None, make="PerkinElmer"):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.zeros((8, 8), np.uint16) if pixels is None else pixels
    tags = [(271, "s", 0, make, True)] if make else []
    tifffile.imwrite(path, pixels, resolution=(1e4 / CAMERA_PIXEL_UM,) * 2, resolutionunit="CENTIMETER", extratags=tags)
    return path


def index_of(sizes, newer=False):
    """`sizes` gives each file's pixel size in µm. Newer indexes state it once for a channel."""
    entries, images = {}, []
    for file, size in sizes.items():
        channel = file.partition("-ch")[2][0]
        resolution = f'<ImageResolutionX Unit="m">{size * 1e-6:E}</ImageResolutionX>'
        entries[channel] = f'<Entry ChannelID="{channel}">{resolution * newer}</Entry>'
        facts = f"<URL>{file}</URL>\n<ChannelID>{channel}</ChannelID>\n{resolution * (not newer)}"
        images.append(f'<Image Version="1">\n{facts}\n</Image>')
    wells = '<Wells><Well><Image id="0101K1F1P1R1" /></Well></Wells>'
    body = f"{wells}<Maps><Map>{''.join(entries.values())}</Map></Maps><Images>{''.join(images)}</Images>"
    return f'<?xml version="1.0"?>\n<EvaluationInputData xmlns="{NAMESPACE}">{body}</EvaluationInputData>'
