# Targets: cpu (the default), which has no PyTorch, and gpu. PyTorch's CUDA build brings its own
# libraries, so both start from the same plain Python image.
ARG BASE_IMAGE=python:3.12-slim-bookworm

FROM ${BASE_IMAGE} AS builder
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/venv/bin:$PATH
RUN python3 -m venv /opt/venv
WORKDIR /source

FROM builder AS build-cpu
COPY . .
RUN pip install .

FROM builder AS build-gpu
ARG TORCH_GPU="torch torchvision"
# The argument holds several words, and pyproject.toml bounds the versions.
# hadolint ignore=DL3013,SC2086
RUN pip install ${TORCH_GPU}
COPY . .
# hadolint ignore=DL3013
RUN pip install ".[torch]"

FROM ${BASE_IMAGE} AS runtime
# It listens on all of the container's addresses; `docker run -p` decides who can reach those.
ENV PATH=/opt/venv/bin:$PATH \
    STREETPOOL_HOST=0.0.0.0 \
    HOME=/tmp
# A new volume takes its owner from this folder.
RUN install -d -o 10001 -g 10001 /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=90s CMD ["python", "-m", "app.http.probe"]
ENTRYPOINT ["streetpool"]
CMD ["serve"]

FROM runtime AS gpu
# Triton compiles its launcher at run time.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build-gpu /opt/venv /opt/venv
# GKE mounts the driver at /usr/local/nvidia and leaves the library path to the image.
# Unless it is told a cache folder, PyTorch will not import where nothing is writable.
ENV NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    TORCHINDUCTOR_CACHE_DIR=/tmp
USER 10001:10001

FROM runtime AS cpu
COPY --from=build-cpu /opt/venv /opt/venv
# One detection compiles the model and the RoI kernel now, so that no container has to.
ENV XDG_CACHE_HOME=/var/cache
RUN streetpool detect /opt/venv/lib/python3*/site-packages/app/static/street.jpg
USER 10001:10001
