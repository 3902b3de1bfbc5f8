# For Podman: COMPOSE_FILE=docker-compose.yml:deploy/podman.yml
services:
  worker: &unmasked
    # Its word for `systempaths=unconfined`, which it ignores. Docker refuses this one.
    security_opt: [unmask=ALL]
  gpu-worker: *unmasked
