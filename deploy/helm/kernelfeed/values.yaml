# docs/deploying.md is the manual.

image:
  # Where you pushed deploy/images/service.Dockerfile. Required.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The names of secrets that exist already. `kernelfeed secrets` writes a folder for each.
secrets:
  # Keys: owner-database-url. With "", the role in `services` must own the database itself.
  setup: kernelfeed-setup
  # Keys: database-url and redis-url.
  services: kernelfeed-services
  # Keys: encryption-key.
  encryption: kernelfeed-encryption
  # Keys: redis-url, and sol-token, gpu-mode-token or flashinfer-token for each that is true below.
  scraper: kernelfeed-scraper
  solToken: false
  gpuModeToken: false
  flashinferToken: false
  # Keys: redis-url and runner-key.
  worker: kernelfeed-worker
  # Keys: username and password.
  autoscaler: kernelfeed-autoscaler

# KERNELFEED_* and OTEL_* variables for every pod. No secret belongs here.
env: {}

setup:
  # Load the sample into an empty catalog.
  sample: false
  resources: &small
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 512Mi}

# Each also takes env, nodeSelector, tolerations and affinity.
services:
  scraper: {replicas: 1, resources: *small}
  normalizer:
    replicas: 1
    resources: &large
      requests: {cpu: 250m, memory: 256Mi}
      limits: {memory: 1Gi}
  ranker: {replicas: 1, resources: *large}
  scheduler: {replicas: 1, resources: *large}
  notifier: {replicas: 1, resources: *large}
  api: {replicas: 2, resources: *large}

api:
  service: {type: ClusterIP, port: 80}
  ingress:
    enabled: false
    className: ""
    host: ""
    tlsSecret: ""
    annotations: {}

# What each pool has unless it says otherwise.
worker:
  image:
    # Where you pushed deploy/images/worker.Dockerfile. Required if there is a pool.
    repository: ""
    tag: ""
  # cuda, with one GPU for each pod, or cpu.
  device: cuda
  # bubblewrap, or none: then only the pod confines a kernel, and it can read the runner's key.
  sandbox: bubblewrap
  # Without KEDA.
  replicas: 1
  # With KEDA.
  minReplicas: 0
  maxReplicas: 4
  # Start from zero also for a rerun that names no particular hardware.
  wakesForAny: true
  runtimeClassName: ""
  resources:
    requests: {cpu: "4", memory: 32Gi}
    limits: {memory: 32Gi}
  env: {}
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

# One Deployment for each. `hardware` is the name that `kernelfeed doctor` prints on such a node.
# A pool may set anything in `worker`, and `secret` for a runner key of its own.
workerPools: {}
#  b200:
#    hardware: NVIDIA B200
#    nodeSelector: {nvidia.com/gpu.product: NVIDIA-B200}

keda:
  enabled: false
  redis:
    # host:port, as KEDA's operator reaches it.
    address: ""
    database: 0
    tls: false
  # Seconds that a pool's queue must be empty before its last worker goes.
  cooldown: 300
  # More normalizers, one for each of this many waiting messages.
  normalizer: {messagesPerReplica: 20, maxReplicas: 4}

networkPolicy:
  enabled: true
  # `to` and `from` are lists of NetworkPolicy peers. By default, these servers are pods in the
  # release's own namespace: name any other with a namespaceSelector or an ipBlock.
  postgres: {port: 5432, to: [podSelector: {}]}
  redis: {port: 6379, to: [podSelector: {}]}
  # Open only where OTEL_EXPORTER_OTLP_ENDPOINT or OTEL_EXPORTER_OTLP_TRACES_ENDPOINT is in `env`.
  collector: {port: 4318, to: [podSelector: {}]}
  # With NodeLocal DNSCache, add its address as an ipBlock.
  dns:
    to:
      - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
        podSelector: {matchLabels: {k8s-app: kube-dns}}
  # The one list that means anyone when it is empty.
  api: {from: []}
  metrics:
    from:
      - podSelector: {}
      - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  # Where the scraper finds sources, and the notifier and the api webhook receivers.
  outside:
    - ipBlock:
        cidr: 0.0.0.0/0
        except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]

# For the Prometheus operator.
monitoring:
  podMonitor: false
  # --set-file monitoring.rules=deploy/observability/alerts.yml
  rules: ""
  labels: {}
