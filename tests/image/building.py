"""Builds the Dockerfile with no container engine and no registry: buildah on a debootstrap base.

DEBIAN_MIRROR, PIP_INDEX_URL and PIP_CERT are honoured.
"""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.conftest import ROOT

# Gives the command its own mounts, which vanish with it.
_READ_ONLY = """
set -e
root=$1 volume=$2 user=$3; shift 3
mount --bind "$root" "$root"
mount -o remount,bind,ro "$root"
mount --bind "$volume" "$root/mnt"
exec chroot --userspec="$user" "$root" "$@"
"""


@dataclass
class Image:
    root: Path
    config: dict

    def command(self, volume, *arguments):
        """Runs `arguments` as the image's user, with its root read-only and `volume` at /mnt."""
        confined = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            _READ_ONLY,
            "sh",
            self.root,
            volume,
            self.config["User"],
        ]
        return [str(part) for part in (*confined, "env", "-i", *self.config["Env"], *arguments)]


def build(scratch):
    def buildah(*arguments):
        storage = f"--root={scratch / 'storage'}", f"--runroot={scratch / 'run'}", "--storage-driver=vfs"
        command = ["buildah", *storage, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    base = buildah("from", "scratch")
    _debootstrap(Path(buildah("mount", base)))
    buildah("commit", "--quiet", "--rm", base, "localhost/base")
    flags = ["--isolation=chroot", "--pull-never", "--build-arg=BASE_IMAGE=localhost/base", *_pip_flags()]
    buildah("build", *flags, "--tag=localhost/snugpack", ROOT)
    config = json.loads(buildah("inspect", "--type=image", "localhost/snugpack"))["OCIv1"]["config"]
    return Image(Path(buildah("mount", buildah("from", "--pull-never", "localhost/snugpack"))), config)


def _debootstrap(root):
    mirror = os.environ.get("DEBIAN_MIRROR", "").split()
    packages = "--variant=minbase", "--include=python3,python3-venv,ca-certificates"
    subprocess.run(
        ["debootstrap", *packages, "bookworm", root, *mirror], check=True, stdout=subprocess.DEVNULL
    )


def _pip_flags():
    if index := os.environ.get("PIP_INDEX_URL"):
        yield f"--build-arg=PIP_INDEX_URL={index}"
    if certificate := os.environ.get("PIP_CERT"):
        yield f"--volume={certificate}:/run/pip.crt:ro"
        yield "--build-arg=PIP_CERT=/run/pip.crt"
