#!/bin/sh
# follow.sh [AFTER]: every change of leader on a B200, after a sequence number.
exec curl --silent --fail-with-body --no-buffer --get "$KERNELFEED_URL/api/v1/events/stream" \
    --data type=group.leader_changed --data gpu=B200 --data after="${1:-0}"
