#!/usr/bin/env bash
# run.sh COMMAND…: builds the images, then runs the command with Docker, or else with Podman.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The last release, from which a deployment must upgrade.
export RELEASED_COMMIT=42d089b

if docker info > /dev/null 2>&1; then
    build=(docker build) with_engine=(env)
else
    build=(tests/containers/podman.sh build) with_engine=(tests/containers/podman.sh run)
    tests/containers/podman.sh bases
fi

for image in service worker; do
    "${build[@]}" --build-arg "TORCH_INDEX_URL=${TORCH_INDEX_URL:-}" \
        --file "deploy/images/$image.Dockerfile" --tag "kernelfeed-test-$image" .
done
released=$(mktemp -d)
trap 'rm -r "$released"' EXIT
git archive "$RELEASED_COMMIT" | tar --extract --directory "$released"
"${build[@]}" --file "$released/deploy/images/service.Dockerfile" --tag kernelfeed-test-released "$released"

"${with_engine[@]}" "$@"
