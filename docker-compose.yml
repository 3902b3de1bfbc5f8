# `docker compose up` starts everything. docs/deploying.md is the manual, and settings go in `.env`.
name: kernelfeed

x-confined: &confined
  build: {context: ., dockerfile: deploy/images/service.Dockerfile}
  init: true
  # Docker's default. Podman's is to kill at once.
  stop_grace_period: 10s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: json-file
    options: {max-size: 20m, max-file: "5"}

x-traces: &traces
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT-http://collector.kernelfeed.internal:4318}

x-service: &service
  <<: *confined
  restart: unless-stopped
  env_file: &env-file [{path: "${ENV_FILE:-.env}", required: false}]
  environment: &environment
    <<: *traces
    KERNELFEED_DATABASE_URL_FILE: /secrets/services/database-url
    KERNELFEED_REDIS_URL_FILE: /secrets/services/redis-url
  volumes: ["secrets-services:/secrets/services:ro"]
  networks: [bus, database]
  depends_on: &after-setup
    setup: {condition: service_completed_successfully}

# For the two that read webhooks' URLs and secrets.
x-with-webhooks: &with-webhooks
  <<: *service
  volumes: ["secrets-services:/secrets/services:ro", "secrets-encryption:/secrets/encryption:ro"]
  networks: [bus, database, outside]

x-admin-environment: &admin-environment
  <<: *environment
  KERNELFEED_OWNER_DATABASE_URL_FILE: /secrets/setup/owner-database-url
  KERNELFEED_ENCRYPTION_KEY_FILE: /secrets/encryption/encryption-key

# A worker runs strangers' code. It gets no `.env`, no way to Postgres and no way out.
x-worker: &worker
  <<: *confined
  command: [serve, worker]
  restart: unless-stopped
  tmpfs: ["/tmp:exec,mode=1777"]
  # bubblewrap makes a tighter sandbox inside, which Docker's own filters would forbid.
  security_opt:
    - "no-new-privileges:true"
    - seccomp=unconfined
    - apparmor=unconfined
    - systempaths=unconfined
  environment: &worker-environment
    <<: *traces
    KERNELFEED_REDIS_URL_FILE: /secrets/worker/redis-url
    KERNELFEED_RUNNER_KEY_FILE: /secrets/worker/runner-key
    KERNELFEED_DEVICE: cpu
    KERNELFEED_SANDBOX: ${KERNELFEED_SANDBOX:-}
    KERNELFEED_CALL_TIMEOUT: ${KERNELFEED_CALL_TIMEOUT:-}
    KERNELFEED_BUILD_TIMEOUT: ${KERNELFEED_BUILD_TIMEOUT:-}
    KERNELFEED_JOB_TIMEOUT: ${KERNELFEED_JOB_TIMEOUT:-}
    KERNELFEED_KERNEL_MEMORY_MB: ${KERNELFEED_KERNEL_MEMORY_MB:-}
    KERNELFEED_RECLAIM_AFTER: ${KERNELFEED_RECLAIM_AFTER:-}
    KERNELFEED_LOG_LEVEL: ${KERNELFEED_LOG_LEVEL:-}
    KERNELFEED_LOG_FORMAT: ${KERNELFEED_LOG_FORMAT:-}
  volumes: ["secrets-worker:/secrets/worker:ro"]
  networks: [bus]
  depends_on: *after-setup

x-observability: &observability
  profiles: [observability]
  restart: unless-stopped
  logging: *logging

services:
  secrets:
    <<: *confined
    command:
      - secrets
      - /secrets
      - --redis=redis://redis:6379
      - --postgres=postgresql://kernelfeed@postgres:5432/kernelfeed
    network_mode: none
    healthcheck: {disable: true}
    tmpfs: [/tmp, "/secrets/autoscaler:mode=1777"]
    volumes:
      - secrets-setup:/secrets/setup
      - secrets-services:/secrets/services
      - secrets-encryption:/secrets/encryption
      - secrets-scraper:/secrets/scraper
      - secrets-worker:/secrets/worker
      - secrets-operator:/secrets/operator
      - secrets-postgres:/secrets/postgres
      - secrets-redis:/secrets/redis
      - secrets-grafana:/secrets/grafana

  postgres:
    image: postgres:17.6
    command: [postgres, -c, shared_buffers=256MB, -c, max_wal_size=4GB]
    restart: unless-stopped
    stop_grace_period: 1m
    shm_size: 256mb
    environment:
      POSTGRES_USER: kernelfeed
      POSTGRES_PASSWORD_FILE: /secrets/postgres/password
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=kernelfeed]
      interval: 10s
      start_period: 60s
    volumes: ["postgres:/var/lib/postgresql/data", "secrets-postgres:/secrets/postgres:ro"]
    networks: [database]
    logging: *logging
    depends_on: &after-secrets
      secrets: {condition: service_completed_successfully}

  redis:
    image: redis:8.2.2
    command:
      - redis-server
      - --aclfile
      - /secrets/redis/users.acl
      - --appendonly
      - "yes"
      - --maxmemory-policy
      - noeviction
    restart: unless-stopped
    stop_grace_period: 10s
    healthcheck:
      # It answers, and it turns a stranger away.
      test: [CMD-SHELL, "redis-cli ping 2>&1 | grep -q NOAUTH"]
      interval: 10s
    volumes: ["redis:/data", "secrets-redis:/secrets/redis:ro"]
    networks: [bus]
    logging: *logging
    depends_on: *after-secrets

  setup:
    <<: *service
    command:
      - setup
      - --admin-key-file=/secrets/operator/api-key
      - --runner-file=/secrets/operator/runner-public-key
    restart: "no"
    healthcheck: {disable: true}
    environment: *admin-environment
    volumes:
      - secrets-setup:/secrets/setup:ro
      - secrets-services:/secrets/services:ro
      - secrets-encryption:/secrets/encryption:ro
      - secrets-operator:/secrets/operator
    depends_on:
      postgres: {condition: service_started}
      redis: {condition: service_started}

  scraper:
    <<: *service
    command: [serve, scraper]
    environment:
      <<: *traces
      KERNELFEED_REDIS_URL_FILE: /secrets/scraper/redis-url
      # Whatever `.env` says.
      KERNELFEED_DATABASE_URL: ""
      KERNELFEED_OWNER_DATABASE_URL: ""
      KERNELFEED_ENCRYPTION_KEY: ""
      KERNELFEED_API_KEY: ""
    volumes: ["secrets-scraper:/secrets/scraper:ro"]
    networks: [bus, outside]

  normalizer:
    <<: *service
    command: [serve, normalizer]

  ranker:
    <<: *service
    command: [serve, ranker]

  scheduler:
    <<: *service
    command: [serve, scheduler]

  notifier:
    <<: *with-webhooks
    command: [serve, notifier]
    environment:
      <<: *environment
      KERNELFEED_ENCRYPTION_KEY_FILE: /secrets/encryption/encryption-key

  api:
    <<: *with-webhooks
    command: [serve, api]
    environment:
      <<: *environment
      KERNELFEED_ENCRYPTION_KEY_FILE: /secrets/encryption/encryption-key
      KERNELFEED_PORT: "8000"
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]

  worker:
    <<: *worker
    build:
      context: .
      dockerfile: deploy/images/worker.Dockerfile
      args: {TORCH_INDEX_URL: "${TORCH_INDEX_URL:-}"}

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      dockerfile: deploy/images/worker.Dockerfile
      args: {BASE: "nvidia/cuda:13.0.2-devel-ubuntu24.04"}
    environment:
      <<: *worker-environment
      KERNELFEED_DEVICE: cuda
    deploy:
      resources:
        reservations:
          # Docker's `nvidia` driver mounts over part of /proc, and bubblewrap then cannot start.
          devices:
            - {driver: cdi, device_ids: ["nvidia.com/kernelfeed=${GPU:-0}"], capabilities: [gpu]}

  # The command, as an admin: `docker compose run --rm cli status`.
  cli:
    <<: *confined
    profiles: [cli]
    healthcheck: {disable: true}
    env_file: *env-file
    environment:
      <<: *admin-environment
      KERNELFEED_URL: http://api:8000
      KERNELFEED_API_KEY_FILE: /secrets/operator/api-key
    volumes:
      - secrets-setup:/secrets/setup:ro
      - secrets-services:/secrets/services:ro
      - secrets-encryption:/secrets/encryption:ro
      - secrets-operator:/secrets/operator:ro
    networks: [bus, database, outside]

  collector:
    <<: *observability
    image: otel/opentelemetry-collector:0.136.0
    volumes: ["./deploy/observability/collector.yml:/etc/otelcol/config.yaml:ro"]
    networks:
      bus: {aliases: [collector.kernelfeed.internal]}
      observability: {}

  jaeger:
    <<: *observability
    image: jaegertracing/jaeger:2.11.0
    ports: ["127.0.0.1:16686:16686"]
    networks: [observability]

  prometheus:
    <<: *observability
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ./deploy/observability/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/observability/alerts.yml:/etc/prometheus/alerts.yml:ro
    networks: [bus, observability]

  grafana:
    <<: *observability
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/kernelfeed.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - secrets-grafana:/secrets/grafana:ro
      - ./deploy/observability/grafana/datasources.yml:/etc/grafana/provisioning/datasources/kernelfeed.yml:ro
      - ./deploy/observability/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/kernelfeed.yml:ro
      - ./deploy/observability/grafana/kernelfeed.json:/etc/grafana/dashboards/kernelfeed.json:ro
    networks: [observability]
    depends_on: *after-secrets

networks:
  bus: {internal: true}
  database: {internal: true}
  outside: {}
  observability: {}

volumes:
  postgres: {}
  redis: {}
  prometheus: {}
  grafana: {}
  # One for each holder, so that no container can read another's.
  secrets-setup: {}
  secrets-services: {}
  secrets-encryption: {}
  secrets-scraper: {}
  secrets-worker: {}
  secrets-operator: {}
  secrets-postgres: {}
  secrets-redis: {}
  secrets-grafana: {}
