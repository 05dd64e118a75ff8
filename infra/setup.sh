#!/usr/bin/env bash
# Installs whatever Pagemill lacks on this machine: system packages, .venv and the browser.
# Each step looks first, so running it again costs a moment and needs no network or root.
set -euo pipefail
cd "$(dirname "$0")/.."

say() { echo "set-up: $*" >&2; }
fail() { say "$*"; exit 1; }

# Shows a command's output only if it fails.
quietly() {
  local log; log=$(mktemp)
  "$@" >"$log" 2>&1 || { cat "$log" >&2; rm -f "$log"; fail "failed: $*"; }
  rm -f "$log"
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"
  elif command -v sudo >/dev/null; then sudo "$@"
  else fail "there is no sudo; run as root: $*"
  fi
}

apt_install() {
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "installing ${missing[*]}"
  as_root true
  quietly as_root apt-get update
  quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

brew_install() {
  local package
  for package in "$@"; do
    brew list "$package" >/dev/null 2>&1 || { say "installing $package"; quietly brew install "$package"; }
  done
}

find_python() {
  local name
  for name in ${PYTHON:-python3 python3.13 python3.12 python3.11 .python/cpython-*/bin/python3}; do
    if "$name" -c 'import ensurepip, sys; sys.exit(not (3, 11, 1) <= sys.version_info < (3, 14))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  return 1
}

if [ "$(uname)" = Darwin ]; then
  command -v brew >/dev/null || fail "Homebrew is needed on macOS; install it and run this again"
  brew_install tesseract node
  # The text and the typefaces of synthetic pages (docs/synthesis.md).
  brew_install fontconfig wordnet \
    font-caladea font-comic-neue font-dejavu font-kaushan-script font-liberation \
    font-lxgw-wenkai font-nanum-gothic font-nanum-myeongjo font-noto-sans-arabic \
    font-noto-sans-armenian font-noto-sans-bengali font-noto-sans-devanagari \
    font-noto-sans-georgian font-noto-sans-hebrew font-noto-sans-tamil font-noto-sans-thai \
    font-old-standard-tt font-pt-sans font-pt-sans-narrow font-pt-serif font-wenquanyi-micro-hei \
    font-wenquanyi-zen-hei
  find_python >/dev/null || brew_install python@3.12
elif command -v apt-get >/dev/null; then
  apt_install tesseract-ocr tesseract-ocr-eng libjs-katex fonts-liberation2 fonts-dejavu \
    fonts-wqy-microhei  # for PDFs that name a Chinese, Japanese or Korean font without holding it
  # The text and the typefaces of synthetic pages (docs/synthesis.md).
  apt_install fontconfig wordnet-base \
    fonts-arphic-ukai fonts-arphic-uming fonts-comic-neue fonts-crosextra-caladea \
    fonts-crosextra-carlito fonts-dancingscript fonts-dkg-handwriting fonts-go \
    fonts-ipaexfont-mincho fonts-kaushanscript fonts-nanum fonts-noto-core fonts-oldstandard \
    fonts-open-sans fonts-paratype fonts-rufscript fonts-smiley-sans fonts-vollkorn \
    fonts-wqy-zenhei
  # Ubuntu has Chromium only as a snap, so it takes Playwright's build below.
  if grep -qx 'ID=debian' /etc/os-release; then apt_install chromium-headless-shell; fi
  find_python >/dev/null || apt_install python3-venv
  if ! find_python >/dev/null; then  # Ubuntu 22.04 has 3.10, and a 3.11 too early for torch
    say "installing Python 3.12 into .python"
    quietly python3 -m venv .python/uv
    quietly .python/uv/bin/pip install uv
    quietly .python/uv/bin/uv python install --no-bin --install-dir .python 3.12
  fi
else
  say "no apt or Homebrew here; pagemill doctor will name what is left to install by hand"
fi

# The path is part of it because an environment does not survive being moved.
wanted=$({ pwd; cat pyproject.toml constraints.txt; } | cksum)
if [ "$(cat .venv/installed 2>/dev/null)" != "$wanted" ]; then
  python=$(find_python) || fail "Python 3.11 to 3.13 is needed; install one, or set PYTHON"
  say "installing Python packages into .venv (minutes; with CUDA, several GB)"
  grep -qF "$PWD/.venv" .venv/bin/activate 2>/dev/null || quietly "$python" -m venv --clear .venv
  quietly .venv/bin/python -m pip install --constraint constraints.txt --editable '.[dev]'
  echo "$wanted" >.venv/installed
fi

lacks() { ! .venv/bin/python -c "from pagemill.engine import browser; assert browser.$1()" 2>/dev/null; }
if lacks find_chromium; then
  say "installing Playwright's Chromium"
  .venv/bin/python -m playwright install --with-deps --only-shell chromium >&2
fi
if lacks find_katex && command -v npm >/dev/null; then
  say "installing KaTeX"
  quietly npm install --prefix .venv --no-audit --no-fund katex@0.16.4
fi
