# Put POSTGRES_PASSWORD (letters and digits) and any other settings into .env first: see docs/containers.md.
name: culprit

x-environment: &environment
  CULPRIT_DATABASE_URL: postgresql://culprit:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}@postgres/culprit
  CULPRIT_BROKER_URL: redis://redis:6379/0
  CULPRIT_CONFIG: /etc/culprit/culprit.toml

x-service: &service
  init: true
  restart: unless-stopped
  env_file: [{ path: .env, required: false }]
  environment: *environment
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-worker: &worker
  <<: *service
  build: { context: ., target: worker }
  # Workers run strangers' code, so these stay with the server.
  environment:
    <<: *environment
    CULPRIT_SLACK_WEBHOOK_URL: ""
    CULPRIT_SLACK_BOT_TOKEN: ""
    CULPRIT_SLACK_CHANNEL: ""
    CULPRIT_CALLBACK_SECRET: ""
    CULPRIT_CALLBACK_HOSTS: ""
    CULPRIT_GITHUB_WEBHOOK_SECRET: ""
    CULPRIT_GITHUB_TOKEN: ""
    CULPRIT_TOKEN: ""
  # bubblewrap needs user namespaces and a /proc of its own, which the engine's defaults forbid.
  security_opt:
    - seccomp=unconfined
    - apparmor=unconfined
    # Podman ignores this one when Docker Compose sends it, and Docker refuses Podman's unmask=ALL.
    - ${CULPRIT_PROC_OPTION:-systempaths=unconfined}
    - no-new-privileges
  pids_limit: 20000
  volumes:
    - ./deploy:/etc/culprit:ro
    - workspaces:/data
    - mirrors:/data/mirrors
    - ccache:/data/ccache
    - builds:/data/builds
    - tools:/cache

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: culprit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, culprit]
      interval: 5s
      retries: 24

  # It holds only wake-ups, so it needs no disk.
  redis:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  migrate:
    build: { context: ., target: server }
    command: [culprit, migrate]
    environment: *environment
    volumes: ["./deploy:/etc/culprit:ro"]
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }

  server:
    <<: *service
    build: { context: ., target: server }
    stop_grace_period: 75s  # for Slack's answer to a message in flight
    volumes: ["./deploy:/etc/culprit:ro", "./keys:/keys:ro"]  # workers see deploy/, so a GitHub App's key goes in keys/
    ports: ["${CULPRIT_LISTEN:-127.0.0.1:8000}:8000"]

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [nvidia]
    build: { context: ., target: gpu-worker }
    volumes:
      - ./deploy:/etc/culprit:ro
      - workspaces:/data
      - mirrors:/data/mirrors
      - ccache:/data/ccache
      - builds:/data/builds
      - tools:/cache
      - gpu-locks:/gpu-locks
      # NVIDIA's runtime covers /proc/driver/nvidia, and Linux then gives a sandbox no /proc unless a whole one is
      # mounted somewhere. It need not be reachable: only root can enter /closed.
      - /proc:/closed/proc
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

volumes:
  database:
  workspaces:
  mirrors:
  ccache:
  builds:
  tools:
  gpu-locks: { name: culprit-gpu-locks }  # one for all projects on the machine
