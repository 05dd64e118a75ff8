"""System packages that are missing, and the one command that installs them here.

Each package is named once, by the code that looks for it. `infra/setup.sh` runs the same command
that `pagemill doctor` prints.
"""

import os
import platform
import shutil
import sys
from collections.abc import Sequence
from typing import Literal

from pagemill.engine.errors import UserError

System = Literal["debian", "apt", "brew", "other"]  # "apt" is Ubuntu, or another child of Debian


def system() -> System:
    if sys.platform == "darwin":
        return "brew"
    if not shutil.which("apt-get", path=os.defpath):
        return "other"
    return "debian" if platform.freedesktop_os_release()["ID"] == "debian" else "apt"


class Missing(UserError):
    """`then` is a command for what the system's package manager does not have."""

    def __init__(
        self, cause: str, apt: Sequence[str] = (), brew: Sequence[str] = (), then: str = ""
    ) -> None:
        super().__init__(cause, apt, brew, then)
        self.cause, self.then = cause, then
        self.packages = brew if system() == "brew" else apt

    def __str__(self) -> str:
        return f"{self.cause}: {advice([self])}; `pagemill doctor` lists all that is missing"


def install_command(missing: Sequence[Missing]) -> str:
    steps = [each.then for each in missing if each.then]
    if (packages := _packages(missing)) and system() == "brew":
        steps.insert(0, f"brew install {packages}")
    elif packages and system() != "other":
        apt = "sudo apt-get" if os.geteuid() else "apt-get"
        steps.insert(0, f"{apt} update && {apt} install -y --no-install-recommends {packages}")
    return " && ".join(steps)


def by_hand(missing: Sequence[Missing]) -> str:
    """What `install_command` leaves to the user, where there is neither apt nor Homebrew."""
    packages = _packages(missing) if system() == "other" else ""
    return packages and f"install this system's equivalents of Debian's {packages}"


def advice(missing: Sequence[Missing]) -> str:
    command = install_command(missing)
    return ", and ".join(filter(None, [by_hand(missing), command and f"run `{command}`"]))


def _packages(missing: Sequence[Missing]) -> str:
    return " ".join(dict.fromkeys(name for each in missing for name in each.packages))
