"""A small disk that can be filled: a tmpfs, which only this process and its children see."""

import errno
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pagemill.engine.errors import UserError

_UNSHARE = "unshare", "--map-root-user", "--mount"
_INSIDE = "CHAOS_MOUNTS_ARE_PRIVATE"
_BALLAST = "ballast"


def restart_with_private_mounts() -> None:
    if os.environ.get(_INSIDE) == str(os.getpid()):
        return
    if subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode:
        raise UserError("this system gives no mount namespace; leave full-disk out of --kinds")
    os.environ[_INSIDE] = str(os.getpid())
    os.execvp(_UNSHARE[0], [*_UNSHARE, sys.executable, *sys.orig_argv[1:]])


@contextmanager
def small_disk(folder: Path) -> Iterator[None]:
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "chaos", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder: Path, room: int) -> None:
    """Leaves `room` bytes, so that a write may also fail half way."""
    with (folder / _BALLAST).open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        file.truncate(file.tell() - room)


def empty(folder: Path) -> None:
    (folder / _BALLAST).unlink()
