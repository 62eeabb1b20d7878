"""Named background processes, known by their files in `pids/` and `logs/`."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import psutil


class Processes:
    def __init__(self, folder):
        self.folder, self._children = folder, {}
        for name in ("pids", "logs"):
            (folder / name).mkdir(parents=True, exist_ok=True)

    def log(self, name):
        return self.folder / "logs" / f"{name}.log"

    def find(self, name):
        """None if it has ended. A process id that was given to another process since is not ours."""
        if child := self._children.get(name):
            return psutil.Process(child.pid) if child.poll() is None else None
        with suppress(psutil.Error, OSError, ValueError):
            file = self.folder / "pids" / f"{name}.pid"
            process = psutil.Process(int(file.read_text()))
            # A killed process keeps its ports until the last of its threads has gone.
            alive = process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
            if alive and process.create_time() <= file.stat().st_mtime + 2:
                return process
        return None

    def start(self, name, command, environment=None, **options):
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("PHENOSTREAM_")}
        with self.log(name).open("ab") as log:
            child = subprocess.Popen(
                list(map(str, command)),
                env=inherited | {key: str(value) for key, value in (environment or {}).items()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        self._children[name] = child
        (self.folder / "pids" / f"{name}.pid").write_text(f"{child.pid}\n")

    def end(self, name, how=signal.SIGTERM, seconds=30):
        if process := self.find(name):
            process.send_signal(how)
            deadline = time.monotonic() + seconds
            while self.find(name):
                if time.monotonic() > deadline:
                    process.kill()
                time.sleep(0.05)
        (self.folder / "pids" / f"{name}.pid").unlink(missing_ok=True)

    def names(self):
        return [file.stem for file in (self.folder / "pids").glob("*.pid")]
