"""How many cores there are to work on."""

import loky


def usable_cores() -> int:
    """Within the container's CPU quota and the process's affinity."""
    return int(loky.cpu_count())
