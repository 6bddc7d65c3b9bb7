# A Slurm with one running node, n1, and two that never answer. MORE_SLURM_CONF has further lines for slurm.conf.
. "$(dirname "${BASH_SOURCE[0]}")/slurmctld.sh"
slurmd -D >slurmd.log 2>&1 &
await() {
    local end=$((SECONDS + 60))
    while [ $SECONDS -lt $end ]; do
        [ "$(sinfo -h -n n1 -o %T 2>/dev/null)" != "$1" ] || return 0
        sleep 0.5
    done
    tail slurm*.log
    return 1
}
await idle
