#!/usr/bin/env bash
# Starts expert servers on this machine's GPUs, each in its own environment (docs/labelling.md).
# It stays in the foreground, so the only processes that it ever stops are its own children.
# Usage: experts.sh [NAME | FILE]...   where NAME is a definition in infra/serve
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
home=${EXPERTS_HOME:-${here%/*}/.experts}
patience=${EXPERTS_START_SECONDS:-1800}  # a first start downloads the weights
percent=${EXPERTS_GPU_PERCENT:-90}  # of each GPU's memory, for its servers together
# shellcheck disable=SC2034  # the definitions read it
host=${EXPERTS_HOST:-127.0.0.1}  # in a pod, 0.0.0.0

say() { echo "experts: $*" >&2; }
fail() { say "$*"; exit 1; }

[[ $percent =~ ^[1-9][0-9]?$ ]] || fail "EXPERTS_GPU_PERCENT is $percent; give a number from 1 to 99"

gpus=()
if listed=$(nvidia-smi --query-gpu=index --format=csv,noheader 2>/dev/null); then
  IFS=$', \n' read -r -d '' -a gpus <<<"${CUDA_VISIBLE_DEVICES-$listed}" || true
fi
[ ${#gpus[@]} -gt 0 ] ||
  fail "no NVIDIA GPU is visible; run this on a GPU machine, or use make flow-local on a CPU"

# A definition sets `port`, `requirements` and `serve`, and may set `needs`, `on_gpu` and `prepare`.
load() {
  name=$(basename "$1" .sh) port='' requirements=() needs='' on_gpu=yes
  prepare() { :; }
  # shellcheck disable=SC1090
  source "$1"
  [ -n "$port" ] || fail "$1 sets no port; add port=NUMBER"
  folder=$home/$name
}

definitions=() on_gpus=0
add() {
  local file=$here/serve/$1.sh needed known
  [[ $1 != *.sh ]] || file=$(realpath -m "$1")
  [ -f "$file" ] ||
    fail "no definition $1; give a .sh file or one of: $(basename -a -s .sh "$here"/serve/*.sh | xargs)"
  for known in "${definitions[@]}"; do [ "$known" != "$file" ] || return 0; done
  load "$file"
  needed=$needs
  [ "$on_gpu" = no ] || on_gpus=$((on_gpus + 1))
  [ -z "$needed" ] || add "$needed"
  definitions+=("$file")
}

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; }
# Or another program's answer would pass for the health of ours.
port_is_free() { ! listening || fail "port $port, for $name, is taken; stop what listens there"; }

healthy() {
  (
    exec 3<>"/dev/tcp/127.0.0.1/$port"
    printf 'GET /health HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n' >&3
    read -r -t 5 _ status _ <&3 && [ "$status" = 200 ]
  ) 2>/dev/null
}

give_up() { tail -n 20 "$home/$1.log" >&2; fail "$1 $2; the lines above end $home/$1.log"; }

install() {
  local wanted="$folder ${requirements[*]}" python=${PYTHON:-python3}
  [ ${#requirements[@]} -gt 0 ] && [ "$(cat "$folder/installed" 2>/dev/null)" != "$wanted" ] || return 0
  say "installing ${requirements[*]} into $folder (minutes; several GB)"
  { "$python" -m venv --clear "$folder" && "$folder/bin/pip" install "${requirements[@]}"; } \
    >"$home/$name.log" 2>&1 || give_up "$name" "could not be installed"
  echo "$wanted" >"$folder/installed"
}

pids=() names=()
all_run() {
  local n
  for n in "${!pids[@]}"; do kill -0 "${pids[n]}" 2>/dev/null || give_up "${names[n]}" stopped; done
}

# By process group, since vLLM's engine is a child that keeps the GPU's memory if it is left.
stop() {
  local pid deadline=$((SECONDS + 30))
  trap '' INT TERM HUP
  for pid in "${pids[@]}"; do kill -TERM -- "-$pid" 2>/dev/null || true; done
  for pid in "${pids[@]}"; do
    while kill -0 -- "-$pid" 2>/dev/null && [ $SECONDS -lt $deadline ]; do sleep 0.1; done
    kill -KILL -- "-$pid" 2>/dev/null || true
  done
}

placed=0
start() {
  local gpu='' memory='' deadline=$((SECONDS + patience))
  if [ "$on_gpu" = yes ]; then
    local place=$((placed % ${#gpus[@]}))
    local sharing=$(((on_gpus - place + ${#gpus[@]} - 1) / ${#gpus[@]}))
    gpu=${gpus[place]} memory=$(printf '0.%02d' $((percent / sharing))) placed=$((placed + 1))
  fi
  port_is_free
  say "starting $name${gpu:+ on GPU $gpu}"
  set -m  # gives the server a process group of its own
  (
    export PATH=$folder/bin:$PATH CUDA_VISIBLE_DEVICES=$gpu
    export VLLM_HOST_IP=127.0.0.1 GLOO_SOCKET_IFNAME=lo VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1
    export no_proxy=127.0.0.1,${no_proxy:-${NO_PROXY:-localhost}}  # pages must not reach a proxy
    export NO_PROXY=$no_proxy
    prepare
    serve
  ) >"$home/$name.log" 2>&1 </dev/null &
  pids+=($!) names+=("$name")
  set +m
  disown  # or the shell would report each server that it stops
  # One at a time: vLLM sizes its cache by the memory that is free while it starts.
  until healthy; do
    all_run
    [ $SECONDS -lt $deadline ] || give_up "$name" "was not ready in $patience s"
    sleep 0.5
  done
  say "$name is ready at http://127.0.0.1:$port"
}

[ $# -gt 0 ] || set -- mineru paddleocr-vl dots
for each in "$@"; do add "$each"; done
for each in "${definitions[@]}"; do load "$each"; port_is_free; done
mkdir -p "$home"
[ -n "${EXPERTS_HOME:-}" ] || echo '*' >"$home/.gitignore"
for each in "${definitions[@]}"; do load "$each"; install; done

trap stop EXIT
trap 'exit 130' INT TERM HUP
for each in "${definitions[@]}"; do load "$each"; start; done
say "all are ready; Ctrl-C stops them"
while sleep 0.5; do all_run; done
