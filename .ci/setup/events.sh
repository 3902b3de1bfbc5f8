# The programs that the examples of docs/events.md call.
if ! command -v redis-cli > /dev/null || ! command -v curl > /dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
        curl redis-tools > /dev/null
fi
