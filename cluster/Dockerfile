# docker build -f cluster/Dockerfile -t occtext .
# PyTorch's wheels bring CUDA; the host supplies the driver. gcc is for Triton, and wget for KubeRay's probes.
FROM python:3.12-slim-bookworm

# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev git wget rsync \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv==0.14.0 \
    && useradd --create-home --uid 1000 occtext

WORKDIR /opt/occtext
COPY pyproject.toml uv.lock README.md LICENSE ./
RUN uv sync --frozen --no-dev --extra pipeline --no-install-project --no-cache
COPY . .
RUN uv sync --frozen --no-dev --extra pipeline --no-editable --no-cache

USER 1000
WORKDIR /home/occtext
ENV PATH=/opt/occtext/.venv/bin:$PATH \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=""
# Without this file, Ray probes cloud metadata addresses when it starts.
RUN echo '{}' > ray_bootstrap_config.yaml
CMD ["occtext", "--help"]
