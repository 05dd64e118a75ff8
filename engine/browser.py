"""Finds Chromium and KaTeX, and gives the source of a page that can load nothing else."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path

from pagemill.engine.errors import UserError
from pagemill.engine.system import Missing, system

FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # Pixels must depend neither on the host's display settings nor on the previous page.
    "--font-render-hinting=none",
    "--disable-lcd-text",
    "--disable-partial-raster",
    "--disable-gpu",
)
_PLAYWRIGHT = f"{shlex.quote(sys.executable)} -m playwright"
_DRIVER = "libatomic1"  # Playwright's Node links to it, and slim images lack it
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; font-src data:; img-src data:"
_KATEX_FONT = re.compile(r"src:url\((fonts/[\w-]+\.woff2)\)[^;}]*")


def find_chromium() -> Path | None:
    """A headless shell. Plain `chromium` is passed over: on Ubuntu it is a stub for a snap."""
    if chosen := os.environ.get("PAGEMILL_CHROMIUM"):
        found = shutil.which(chosen)
        return Path(found) if found else None
    if packaged := shutil.which("chromium-headless-shell"):
        return Path(packaged)
    shells = _playwright_downloads().glob("chromium_headless_shell-*/*/*headless[-_]shell")
    return max(shells, key=lambda shell: int(shell.parts[-3].split("-")[1]), default=None)


def find_katex() -> Path | None:
    folders: Iterable[Path]
    if chosen := os.environ.get("PAGEMILL_KATEX"):
        folders = [Path(chosen)]
    else:
        folders = [Path("/usr/share/javascript/katex"), Path(sys.prefix, "node_modules/katex/dist")]
    return next((folder for folder in folders if (folder / "katex.min.js").is_file()), None)


def require_chromium() -> Path:
    if chromium := find_chromium():
        return chromium
    if chosen := os.environ.get("PAGEMILL_CHROMIUM"):
        raise UserError(f"PAGEMILL_CHROMIUM={chosen} is not a program: correct it or unset it")
    if system() == "debian":
        raise Missing("Chromium was not found", apt=["chromium-headless-shell", _DRIVER])
    download = f"{_PLAYWRIGHT} install {'--with-deps ' * (system() == 'apt')}--only-shell chromium"
    raise Missing("Chromium was not found", apt=[_DRIVER], then=download)


def chromium_version() -> str:
    chromium = require_chromium()
    done = subprocess.run([chromium, "--version"], capture_output=True, text=True, errors="replace")
    if version := re.search(r"\d+(\.\d+){3}", done.stdout):
        return version[0]
    if library := re.search(r"shared libraries: ([^:]+)", done.stderr):
        libraries = f"{_PLAYWRIGHT} install-deps chromium-headless-shell"
        raise Missing(f"Chromium lacks {library[1]}", apt=[_DRIVER], then=libraries)
    raise UserError(f"{chromium} did not give its version: reinstall it, or set PAGEMILL_CHROMIUM")


def require_katex() -> Path:
    if katex := find_katex():
        return katex
    if chosen := os.environ.get("PAGEMILL_KATEX"):
        raise UserError(f"PAGEMILL_KATEX={chosen} holds no katex.min.js: correct it or unset it")
    if system() in ("debian", "apt"):
        raise Missing("KaTeX was not found", apt=["libjs-katex"])
    download = f"npm install --prefix {shlex.quote(sys.prefix)} --no-audit --no-fund katex@0.16.4"
    raise Missing("KaTeX was not found", apt=["npm"], brew=["node"], then=download)


def katex_assets() -> tuple[str, str]:
    """KaTeX's script, and its style sheet with the fonts inside."""
    folder = require_katex()
    sheet = (folder / "katex.min.css").read_text("utf-8")
    sheet = _KATEX_FONT.sub(lambda match: f"src:{font_url(folder / match[1])}", sheet)
    return (folder / "katex.min.js").read_text("utf-8"), sheet


def font_url(font: Path) -> str:
    return f"url(data:font/{font.suffix[1:]};base64,{b64encode(font.read_bytes()).decode()})"


def page_source(style_sheet: str) -> tuple[str, str]:
    """An empty page's markup, and a function to run in it that loads KaTeX and every font."""
    script, katex_sheet = katex_assets()
    markup = (
        f'<!doctype html><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<style>{katex_sheet}{style_sheet}</style>"
    )
    # Fonts load on first use otherwise, and a screenshot does not wait for them.
    fonts = "await Promise.allSettled([...document.fonts].map(font => font.load()))"
    return markup, f"async () => {{{script}\n;{fonts}}}"


def did_not_start(chromium: Path, cause: str) -> UserError:
    return UserError(
        f"{chromium} did not start ({cause}): run `pagemill doctor`, or set PAGEMILL_CHROMIUM"
    )


def _playwright_downloads() -> Path:
    # Playwright's API names only its full browser, and only by starting its driver.
    if chosen := os.environ.get("PLAYWRIGHT_BROWSERS_PATH"):
        return Path(chosen)
    if sys.platform == "darwin":
        return Path.home() / "Library/Caches/ms-playwright"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ms-playwright")
