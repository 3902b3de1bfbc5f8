#!/bin/bash
# consume.sh GROUP [AFTER]: print each event, and stop rather than skip one.
set -euo pipefail
group=$1 stream=kernelfeed:events
redis() { redis-cli -e --raw --no-auth-warning -u "$KERNELFEED_REDIS_URL" "$@"; }
read_one() { redis XREADGROUP GROUP "$group" me COUNT 1 BLOCK 0 STREAMS $stream "$1"; }

# This fails, harmlessly, if the group exists: it then goes on from where it was.
redis XGROUP CREATE $stream "$group" "${2:-0}-0" MKSTREAM &> /dev/null || true
last=$(redis XINFO GROUPS $stream | grep -xF -A6 -- "$group" | sed -n '7s/-0$//p')

while true; do
    # First what was read and never acknowledged. A reply's lines are: stream, id, "json", event.
    reply=$(read_one 0)
    if [[ $reply == *-0* ]]; then last=$((last - 1)); else reply=$(read_one '>'); fi
    mapfile -t entry <<< "$reply"
    if [[ ${entry[1]} != "$((last + 1))-0" || -z ${entry[3]:-} ]]; then
        redis XGROUP DESTROY $stream "$group" > /dev/null
        echo "The events after $last were trimmed. Get them from /api/v1/events?after=$last" >&2
        exit 1
    fi
    printf '%s\n' "${entry[3]}"
    redis XACK $stream "$group" "${entry[1]}" > /dev/null
    last=$((last + 1))
done
