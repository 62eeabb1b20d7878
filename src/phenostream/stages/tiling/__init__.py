"""The first stage: measure a whole field, and plan the tiles that later stages work on."""

from phenostream.stages.tiling.stage import TiledField, tile_field
from phenostream.stages.tiling.tiles import Tile

__all__ = ["Tile", "TiledField", "tile_field"]
