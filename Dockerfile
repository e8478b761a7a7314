# Debian 12: old enough that LLVM 13's clang can read its C++ headers.
FROM python:3.11-slim-bookworm AS base
RUN apt-get update && apt-get install -y --no-install-recommends git ca-certificates && rm -rf /var/lib/apt/lists/*
COPY requirements.txt /src/
RUN pip install --no-cache-dir -r /src/requirements.txt
ENV CULPRIT_HOME=/data CULPRIT_CACHE=/cache
# A volume takes its owner from the folder that it covers. A clone that the operator mounts belongs to someone else.
RUN useradd --create-home --uid 1000 culprit \
    && install -d -o culprit /cache /data /data/mirrors /data/ccache /data/builds \
    && git config --system safe.directory '*'

FROM base AS server
COPY . /src/
RUN pip install --no-cache-dir --no-deps /src && rm -rf /src
USER culprit
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
CMD ["culprit", "serve", "--host", "0.0.0.0", "--no-worker"]

FROM base AS worker
# What the compilers under test expect of a system, and reproducers of their shell. Before the code, so upgrades keep it.
RUN apt-get update && apt-get install -y --no-install-recommends g++ make xz-utils && rm -rf /var/lib/apt/lists/*
COPY . /src/
RUN pip install --no-cache-dir --no-deps /src && rm -rf /src
USER culprit
ENV CULPRIT_HEALTH_FILE=/tmp/healthy
# The first start downloads the build tools into /cache.
HEALTHCHECK --interval=20s --start-period=15m CMD test -n "$(find /tmp/healthy -mmin -1)"
CMD ["culprit", "worker"]

# NVIDIA's container toolkit adds the host's driver when the container starts.
FROM worker AS gpu-worker
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility CULPRIT_GPU_LOCKS=/gpu-locks
USER root
# docker-compose.yml mounts the machine's /proc under /closed, which the worker must not be able to enter.
RUN install -d -m 700 /closed && install -d -o culprit /gpu-locks
USER culprit
