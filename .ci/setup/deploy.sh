# The programs that check the compose file, the chart, the workflows and the alert rules.
deploy_tools="${XDG_CACHE_HOME:-$HOME/.cache}/kernelfeed/deploy-tools"
if [ ! -x "$deploy_tools/bin/promtool" ]; then
    rm -rf "$deploy_tools"
    micromamba create --quiet --yes --prefix "$deploy_tools" --channel conda-forge \
        actionlint docker-compose kubernetes-helm shellcheck
    # Unpacked and not installed, which would start a Prometheus server. conda-forge has no promtool.
    (
        cd "$deploy_tools" || exit
        apt-get download -qq prometheus || { apt-get update -qq && apt-get download -qq prometheus; }
        dpkg-deb --extract prometheus_*.deb debian
        mv debian/usr/bin/promtool bin/
        rm -r debian prometheus_*.deb
    )
fi
export PATH="$PATH:$deploy_tools/bin"
