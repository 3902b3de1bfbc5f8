# Every service but the worker. Build it from the repository's root.
ARG BASE=python:3.11.14-slim-bookworm

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
RUN python -m venv /opt/kernelfeed
# Dependencies first, so that a change to our code does not fetch them again.
COPY pyproject.toml constraints.txt ./
RUN python -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; print(*p["dependencies"], sep="\n")' > requirements.txt \
    && /opt/kernelfeed/bin/pip install --constraint constraints.txt --requirement requirements.txt
COPY . .
RUN /opt/kernelfeed/bin/pip install --no-deps .

FROM ${BASE}
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --home-dir /tmp --no-create-home kernelfeed \
    && for owner in setup services encryption scraper worker operator autoscaler postgres redis grafana; do \
        install -d -o kernelfeed -g kernelfeed "/secrets/$owner"; \
    done
COPY --from=build /opt/kernelfeed /opt/kernelfeed
ENV PATH=/opt/kernelfeed/bin:$PATH
ENV KERNELFEED_HOST=0.0.0.0 KERNELFEED_PROBE_PORT=9464
USER 10001:10001
WORKDIR /tmp
EXPOSE 8000 9464
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s CMD ["python", "-m", "kernelfeed_cli.health"]
ENTRYPOINT ["kernelfeed"]
CMD ["--help"]
