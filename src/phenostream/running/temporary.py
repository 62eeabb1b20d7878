"""How long the folder of a run without `out` lasts."""

import atexit
import shutil
import weakref
from pathlib import Path

_removals: dict[Path, "weakref.finalize[[Path], object]"] = {}


def remove_with(folder: Path, owner: object) -> None:
    """Remove the folder once `owner` is gone."""
    _removals[folder] = weakref.finalize(owner, _remove, folder)


def keep_until_exit(folder: Path) -> None:
    """Put off the folder's removal, if it is a temporary one."""
    if removal := _removals.pop(folder, None):
        removal.detach()
        atexit.register(_remove, folder)


def _remove(folder: Path) -> None:
    _removals.pop(folder, None)
    shutil.rmtree(folder, ignore_errors=True)
