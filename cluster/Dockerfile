# docker build -f cluster/Dockerfile -t occtext .
# docker run --gpus all --shm-size 8g -v occtext-weights:/home/occtext/.cache -v occtext-work:/home/occtext/work -it occtext bash
# PyTorch's wheels bring CUDA; the host supplies the driver.
FROM python:3.14-slim-bookworm

# gcc, libc6-dev: Triton compiles its launchers at run time, against this image's own Python.h.
# libfribidi0: without it, Pillow neither joins Arabic nor orders Hebrew.
# wget: the probes of KubeRay before 1.6.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev libfribidi0 git rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv==0.14.0 \
    && useradd --create-home --uid 1000 occtext

ENV UV_PYTHON_DOWNLOADS=never
WORKDIR /opt/occtext
COPY pyproject.toml uv.lock README.md LICENSE ./
RUN uv sync --frozen --no-dev --extra pipeline --extra lora --no-install-project --no-cache
COPY . .
RUN uv sync --frozen --no-dev --extra pipeline --extra lora --no-editable --no-cache

# A login shell resets PATH, and KubeRay can be set to start Ray from one.
# hadolint ignore=SC2016
RUN echo 'PATH=/opt/occtext/.venv/bin:$PATH' > /etc/profile.d/occtext.sh

USER 1000
# Some Kubernetes hosts mount the driver in /usr/local/nvidia, and leave it to the image to look there.
# An empty grpc_proxy keeps Ray's calls to its own node from an HTTP proxy.
ENV HOME=/home/occtext \
    PATH=/opt/occtext/.venv/bin:$PATH \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    grpc_proxy="" \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=""
# Without this file, Ray probes cloud metadata addresses when it starts.
RUN echo '{}' > "$HOME/ray_bootstrap_config.yaml"
# A new Docker volume takes its owner from the folder that it covers.
RUN mkdir "$HOME/.cache" "$HOME/work"
WORKDIR /home/occtext/work
CMD ["occtext", "--help"]
