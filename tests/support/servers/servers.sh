# Helpers for scripts that start real servers. Nothing here leaves the script's own namespaces.
ip addr add 192.0.2.10/32 dev lo
hostname node1
mount -t tmpfs -o mode=755 tmpfs /run
printf '127.0.0.1 localhost\n::1 localhost\n192.0.2.10 node1\n' >/run/hosts
mount --bind /run/hosts /etc/hosts
mkdir -p /run/home /run/tmp
export HOME=/run/home TMPDIR=/run/tmp RAY_USAGE_STATS_ENABLED=0
unset XDG_DATA_HOME XDG_RUNTIME_DIR XDG_CONFIG_HOME

# eventually COMMAND...: waits up to 90 seconds for the command to succeed.
eventually() {
    for _ in $(seq 900); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.1
    done
    echo "gave up on: $*"
    tail -n 20 ./*.log
    return 1
}

# listens PORT: succeeds if something listens on the port.
listens() {
    ss -Hltn "sport = :$1" | grep -q .
}

# up PORT...: waits until something listens on each port.
up() {
    for port; do
        eventually listens "$port"
    done
}

# audit NAME [OPTION]...: writes the report of the three rules about processes to NAME.json.
audit() {
    gpupolicy audit --only security.jupyter,security.services,security.mining \
        --format json -o "$1.json" "${@:2}" || true
}
