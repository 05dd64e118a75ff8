# One image for Prefect's server and workers, Ray's nodes and the experts (docs/operations.md).
#   docker build -f infra/Dockerfile -t pagemill .
# PyTorch's wheels bring CUDA with them, so the host needs only NVIDIA's driver.
FROM python:3.11-slim-bookworm

# gcc compiles vLLM's and PyTorch's kernels as they run, libGL is for PaddleX, and tini reaps
# the browsers. Debian keeps only the current version of a package, so none is pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev libgl1 libglib2.0-0 procps tini \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/pagemill
COPY . .
# The links are for login shells, such as KubeRay's, which reset PATH.
RUN PIP_NO_CACHE_DIR=1 infra/setup.sh \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /opt/pagemill/.venv/bin/pagemill /opt/pagemill/.venv/bin/prefect \
        /opt/pagemill/.venv/bin/ray /usr/local/bin/

# Ray's head probes three cloud metadata addresses unless that file is in its HOME.
RUN useradd --create-home --uid 1000 pagemill \
    && echo '{}' >/home/pagemill/ray_bootstrap_config.yaml \
    && install -d -o pagemill -g pagemill /data /cache

ENV PATH=/opt/pagemill/.venv/bin:$PATH \
    HF_HOME=/cache/huggingface \
    EXPERTS_HOME=/cache/experts \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PYTHONUNBUFFERED=1 \
    DO_NOT_TRACK=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    RAY_USAGE_STATS_ENABLED=0

USER 1000
WORKDIR /data
ENTRYPOINT ["tini", "--"]
CMD ["pagemill", "--help"]
