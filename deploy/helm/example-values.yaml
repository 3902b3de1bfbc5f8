# Every part of the chart in use. Copy it, and keep what you need.
image: {repository: registry.example.com/kernelfeed}

env:
  KERNELFEED_URL: https://kernelfeed.example.com
  KERNELFEED_SOURCES: sol-execbench,gpu-mode
  KERNELFEED_RERUN_LEADERS: gpu-mode
  KERNELFEED_STREAM_MAX_BYTES: 16777216
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector.monitoring:4318

api:
  ingress: {enabled: true, host: kernelfeed.example.com, tlsSecret: kernelfeed-tls}

worker:
  image: {repository: registry.example.com/kernelfeed-worker}

workerPools:
  b200:
    hardware: NVIDIA B200
    nodeSelector: {nvidia.com/gpu.product: NVIDIA-B200}
  h100:
    hardware: NVIDIA H100 80GB HBM3
    nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
    maxReplicas: 8
    wakesForAny: false

keda:
  enabled: true
  redis: {address: "redis.data:6379"}

networkPolicy:
  postgres:
    to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: data}}}]
  redis:
    to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: data}}}]
  collector:
    to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]

monitoring: {podMonitor: true}
