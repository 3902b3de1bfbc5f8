# Every service but the worker. Build it from the repository's root.
ARG BASE=python:3.11.14-slim-bookworm

# Only the list leaves this stage, so that another edit to the file does not fetch them all again.
FROM ${BASE} AS list
COPY pyproject.toml /
RUN python -c 'import tomllib; p = tomllib.load(open("/pyproject.toml", "rb"))["project"]; print(*p["dependencies"], sep="\n")' > /requirements.txt

FROM ${BASE} AS dependencies
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/kernelfeed/bin:$PATH
RUN python -m venv /opt/kernelfeed
COPY --from=list /requirements.txt /opt/kernelfeed/
COPY constraints.txt /opt/kernelfeed/
RUN pip install --constraint /opt/kernelfeed/constraints.txt --requirement /opt/kernelfeed/requirements.txt

FROM dependencies AS package
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source

FROM dependencies
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --home-dir /tmp --no-create-home kernelfeed \
    && for owner in setup services encryption scraper worker operator autoscaler postgres redis grafana; do \
        install -d -o kernelfeed -g kernelfeed "/secrets/$owner"; \
    done
COPY --from=package /wheel /wheel
RUN pip install --no-deps --no-index /wheel/*.whl
ENV KERNELFEED_HOST=0.0.0.0 KERNELFEED_PROBE_PORT=9464
USER 10001:10001
WORKDIR /tmp
EXPOSE 8000 9464
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s CMD ["python", "-m", "kernelfeed_cli.health"]
ENTRYPOINT ["kernelfeed"]
CMD ["--help"]
