#!/usr/bin/env bash
# Builds the images, brings the stack up under a name of its own, uses it, and removes it.
set -euo pipefail
cd "$(dirname "$0")/.."

# Without your `.env`, which may name a live source.
export COMPOSE_PROJECT_NAME="kernelfeed-smoke-$$" API_ADDRESS=127.0.0.1:0 ENV_FILE=/dev/null
compose() { docker compose --env-file /dev/null "$@"; }
kernelfeed() { compose run --rm -T "$@"; }

finish() {
    local code=$?
    if [ "$code" -ne 0 ]; then compose logs --tail 50; fi
    compose --profile cli down --volumes --rmi local
    exit "$code"
}
trap finish EXIT

compose --profile cli build
compose up --detach --wait --wait-timeout 300 --scale normalizer=2
curl --fail --silent --show-error "http://$(compose port api 8000)/readyz"

kernelfeed --volume "$PWD/shared/kernelfeed/examples:/examples:ro" cli rerun --wait --json \
    --bundle /examples/rmsnorm --solution /examples/rmsnorm/solution_fast.json |
    grep '"verdict": "measured"'
kernelfeed cli runs --source sol-execbench | grep B200
kernelfeed cli check

# A second start keeps the secrets and the data.
compose down
compose up --detach --wait --wait-timeout 300
kernelfeed cli reruns --json | grep '"verdict": "measured"'
