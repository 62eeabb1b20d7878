"""Installing the real components into the user's cache: Kafka from Maven Central, the rest from conda-forge."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

IS_ROOT = os.geteuid() == 0
# PostgreSQL refuses to run as root, and no other user can enter root's home.
CACHE = Path("/var/cache" if IS_ROOT else os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "phenostream")
PACKAGES = ("minio-server", "postgresql=18", "seaweedfs", "buf")
CLUSTER_PACKAGES = ("kubernetes-helm", "kubernetes-server", "kubernetes-client", "etcd", "docker-compose")
POM = Path(__file__).with_name("pom.xml")


class Missing(Exception):
    pass


def _installed(name, recipe, programs, command):
    folder = CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            if absent := [program for program in programs if not shutil.which(program)]:
                raise Missing(" and ".join(absent))
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run(command(folder), check=True, umask=0o022)
            (folder / "complete").touch()
    return folder


def _from_conda(group, packages):
    def create(folder):
        return [
            "micromamba",
            "create",
            "-qy",
            "--always-copy",
            "-p",
            folder,
            "--override-channels",
            "-c",
            "conda-forge",
            *packages,
        ]

    return _installed(group, " ".join(packages), ["micromamba"], create) / "bin"


def program(name):
    return _from_conda("programs", PACKAGES) / name


def grpcurl():
    return _from_conda("grpcurl", ["grpcurl"]) / "grpcurl"


def cluster_program(name):
    return _from_conda("cluster", CLUSTER_PACKAGES) / name


def prometheus_program(name):
    """Debian's, unpacked and not installed. conda-forge's is too old."""

    def unpack(folder):
        return ["sh", "-c", 'mkdir "$0" && cd "$0" && apt-get -qq download prometheus && dpkg -x ./*.deb .', folder]

    return shutil.which(name) or _installed("prometheus", "debian", ["apt-get", "dpkg"], unpack) / "usr" / "bin" / name


def kafka_classpath():
    def copy(folder):
        return ["mvn", "-q", "-B", "-f", POM, "dependency:copy-dependencies", f"-DoutputDirectory={folder}"]

    if not shutil.which("java"):
        raise Missing("java")
    return f"{_installed('kafka', POM.read_text(), ['mvn'], copy)}/*"
