#!/usr/bin/env bash
# Installs whatever Pagemill lacks on this machine: Python, .venv and system packages.
# Each step looks first, so running it again costs a moment and needs no network or root.
set -euo pipefail
cd "$(dirname "$0")/.."

say() { echo "set-up: $*" >&2; }
fail() { say "$*"; exit 1; }

# Shows a command's output only if it fails.
quietly() {
  local log; log=$(mktemp)
  "$@" </dev/null >"$log" 2>&1 || { cat "$log" >&2; rm -f "$log"; fail "failed: $*"; }
  rm -f "$log"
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

export DEBIAN_FRONTEND=noninteractive
if [ "$(uname)" = Darwin ]; then
  command -v brew >/dev/null || fail "Homebrew is needed on macOS; install it and run this again"
  find_python >/dev/null || quietly brew install python@3.12
elif command -v apt-get >/dev/null && ! find_python >/dev/null; then
  say "installing python3-venv"
  if [ "$(id -u)" = 0 ]; then sudo=; else sudo=sudo; fi
  quietly sh -c "$sudo apt-get update && $sudo apt-get install -y python3-venv"
  if ! find_python >/dev/null; then  # Ubuntu 22.04 has 3.10, and a 3.11 too early for torch
    say "installing Python 3.12 into .python"
    quietly python3 -m venv .python/uv
    quietly .python/uv/bin/pip install uv
    quietly .python/uv/bin/uv python install --no-bin --install-dir .python 3.12
  fi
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

# The command that `pagemill doctor` would print: Tesseract, Chromium, KaTeX, fonts and WordNet.
install=$(.venv/bin/python -m pagemill.flows.packages)
if [ -n "$install" ]; then
  say "$install"
  quietly sh -c "$install"
fi
