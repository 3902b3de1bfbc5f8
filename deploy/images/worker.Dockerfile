# The worker, with its compilers and its sandbox. Build it from the repository's root.
# For a GPU: --build-arg BASE=nvidia/cuda:13.0.2-devel-ubuntu24.04
ARG BASE=debian:12.12-slim

FROM ${BASE} AS tools
# Triton and torch compile small launchers as they run, so the compiler and headers stay.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        bubblewrap ca-certificates g++ libseccomp2 ninja-build python3 python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*

# Only the lists leave this stage, so that another edit to these files fetches nothing again.
FROM tools AS lists
COPY pyproject.toml constraints.txt /
RUN grep -E '^(torch|triton)==' /constraints.txt > /large.txt \
    && python3 -c 'import shutil, tomllib; p = tomllib.load(open("/pyproject.toml", "rb"))["project"]; x = p["optional-dependencies"]; print(*p["dependencies"], *x["worker"], *(x["gpu"] if shutil.which("nvcc") else ()), sep="\n")' > /requirements.txt

# torch and Triton, the other dependencies and our code are a layer each: an upgrade ships little.
FROM tools AS dependencies
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/kernelfeed/bin:$PATH
# An index of CPU-only builds of torch spares a CPU worker several GB of CUDA libraries.
ARG TORCH_INDEX_URL=
COPY --from=lists /large.txt /opt/kernelfeed/
RUN python3 -m venv /opt/kernelfeed \
    && if [ -n "$TORCH_INDEX_URL" ]; then \
        pip install --no-deps --index-url "$TORCH_INDEX_URL" "$(grep '^torch==' /opt/kernelfeed/large.txt)"; \
    fi \
    && pip install --requirement /opt/kernelfeed/large.txt
COPY --from=lists /requirements.txt /constraints.txt /opt/kernelfeed/
RUN pip install --constraint /opt/kernelfeed/constraints.txt --requirement /opt/kernelfeed/requirements.txt

FROM dependencies AS package
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source

FROM dependencies
RUN useradd --uid 10001 --home-dir /tmp --no-create-home kernelfeed \
    && install -d -o kernelfeed -g kernelfeed /secrets/worker
COPY --from=package /wheel /wheel
RUN pip install --no-deps --no-index /wheel/*.whl
ENV KERNELFEED_HOST=0.0.0.0 KERNELFEED_PROBE_PORT=9464
USER 10001:10001
WORKDIR /tmp
EXPOSE 9464
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s CMD ["python", "-m", "kernelfeed_cli.health"]
ENTRYPOINT ["kernelfeed"]
CMD ["serve", "worker"]
