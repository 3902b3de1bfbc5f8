# The worker, with its compilers and its sandbox. Build it from the repository's root.
# For a GPU: --build-arg BASE=nvidia/cuda:13.0.2-devel-ubuntu24.04
ARG BASE=debian:12.12-slim

FROM ${BASE} AS tools
# Triton and torch compile small launchers as they run, so the compiler and headers stay.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        bubblewrap ca-certificates g++ ninja-build python3 python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*

FROM tools AS build
# An index of CPU-only builds of torch spares a CPU worker several GB of CUDA libraries.
ARG TORCH_INDEX_URL=
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
RUN python3 -m venv /opt/kernelfeed
COPY pyproject.toml constraints.txt ./
# A CUDA build of torch asks for its own version of Triton.
RUN sed -i '/^triton==/d' constraints.txt \
    && if [ -n "$TORCH_INDEX_URL" ]; then \
        /opt/kernelfeed/bin/pip install --no-deps --index-url "$TORCH_INDEX_URL" "$(grep '^torch==' constraints.txt)"; \
    fi \
    && python3 -c 'import shutil, tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; x = p["optional-dependencies"]; print(*p["dependencies"], *x["worker"], *(x["gpu"] if shutil.which("nvcc") else ()), sep="\n")' > requirements.txt \
    && /opt/kernelfeed/bin/pip install --constraint constraints.txt --requirement requirements.txt

FROM build AS package
COPY . .
RUN /opt/kernelfeed/bin/pip wheel --no-deps --wheel-dir /wheel .

FROM tools
RUN useradd --uid 10001 --home-dir /tmp --no-create-home kernelfeed \
    && install -d -o kernelfeed -g kernelfeed /secrets/worker
# Our code is a layer of its own, so that an upgrade does not ship torch again.
COPY --from=build /opt/kernelfeed /opt/kernelfeed
COPY --from=package /wheel /wheel
RUN /opt/kernelfeed/bin/pip install --no-cache-dir --no-deps --no-index /wheel/*.whl
ENV PATH=/opt/kernelfeed/bin:$PATH
ENV KERNELFEED_HOST=0.0.0.0 KERNELFEED_PROBE_PORT=9464
USER 10001:10001
WORKDIR /tmp
EXPOSE 9464
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s CMD ["python", "-m", "kernelfeed_cli.health"]
ENTRYPOINT ["kernelfeed"]
CMD ["serve", "worker"]
