# One machine with a GPU: Prefect, a worker for each pool, and the experts (docs/operations.md).
#   DOCUMENTS=~/scans docker compose -f infra/compose.yaml up --build
name: pagemill

x-pagemill: &pagemill
  image: pagemill
  pull_policy: never
  restart: unless-stopped
  # One network namespace, so the production recipe finds its experts at 127.0.0.1.
  network_mode: service:prefect
  depends_on:
    prefect: {condition: service_healthy, restart: true}
  shm_size: 8gb
  stop_grace_period: 1m
  volumes:
    - data:/data
    - cache:/cache
    - {type: bind, source: "${DOCUMENTS:?name a folder of documents}", target: /documents, read_only: true}
    - {type: bind, source: "${RECIPES:-../flows/recipes}", target: /recipes, read_only: true}
  environment: &environment
    PREFECT_API_URL: http://127.0.0.1:4200/api
    # Passed on where they are set.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:
    HF_TOKEN:

x-gpu: &gpu
  resources:
    reservations:
      devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

services:
  prefect:
    image: pagemill
    build: {context: .., dockerfile: infra/Dockerfile}
    restart: unless-stopped
    command: [prefect, server, start, --host, 0.0.0.0]
    # Whoever reaches the API can run any command on the workers.
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["data:/data"]
    environment:
      PREFECT_HOME: /data/prefect
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /data/prefect/ui
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
      interval: 10s
      start_period: 2m

  register:
    <<: *pagemill
    restart: "no"
    command:
      - pagemill
      - serve
      - ${RECIPE:-production}
      - --register
      - --input=${INPUT:-/documents}
      - --store=${STORE:-/data/store}
      - --cron=${CRON:-0 2 * * *}

  cpu-worker: &worker
    <<: *pagemill
    depends_on:
      prefect: {condition: service_healthy, restart: true}
      register: {condition: service_completed_successfully}
    command: [prefect, worker, start, --pool, pagemill-cpu, --limit, "1", --install-policy, never]

  gpu-worker:
    <<: *worker
    deploy: *gpu
    command: [prefect, worker, start, --pool, pagemill-gpu, --limit, "1", --install-policy, never]

  experts:
    <<: *pagemill
    deploy: *gpu
    command: [/opt/pagemill/infra/experts.sh]
    environment:
      <<: *environment
      EXPERTS_GPU_PERCENT: ${EXPERTS_GPU_PERCENT:-45}  # the rest is for training

volumes:
  data:
  cache:
