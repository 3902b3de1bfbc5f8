# The browser that the page tests drive, and axe-core, which checks the pages' accessibility.
if ! command -v chromium-headless-shell > /dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
        chromium-headless-shell fonts-liberation > /dev/null
fi
page_tools="${XDG_CACHE_HOME:-$HOME/.cache}/kernelfeed/page-tools"
if [ ! -f "$page_tools/node_modules/axe-core/axe.min.js" ]; then
    mkdir -p "$page_tools"
    npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$page_tools" axe-core@4.14.1
fi
