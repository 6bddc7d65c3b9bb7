# The Slurm of slurm.sh, with private /etc, /usr/local and /var/lib, a syslog, and the nodes g1 to g6, which never answer.
mount -t tmpfs -o mode=755 tmpfs /mnt
for folder in /etc /usr/local /var/lib /dev; do
    mkdir -p /mnt$folder/{upper,work}
    mount -t overlay -o lowerdir=$folder,upperdir=/mnt$folder/upper,workdir=/mnt$folder/work none $folder
done
rm -rf /dev/log /var/lib/gpupolicy /usr/local/sbin/gpupolicy-health
python -uc '
import socket
log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
log.bind("/dev/log")
while True:
    print(log.recv(9000).decode())
' >syslog &

MORE_SLURM_CONF+=$'\nNodeName=g[1-6] NodeAddr=127.0.1.[1-6] Port=1 CPUs=1 Gres=gpu:8'
. "$(dirname "${BASH_SOURCE[0]}")/slurm.sh"

# policy pass|fail|incomplete|broken: gives policy.yaml that verdict, under `--only kernel.sysctl`.
policy() {
    case $1 in
    pass) echo 'kernel: {sysctl: {kernel.ostype: Linux}}' ;;
    fail) echo 'kernel: {sysctl: {kernel.ostype: Plan9}}' ;;
    incomplete) echo '{match: {hosts: [other]}, kernel: {sysctl: {kernel.ostype: Linux}}}' ;;
    broken) echo 'kernl: {}' ;;
    esac >policy.new
    mv policy.new policy.yaml
}

# note LABEL [NODE]: adds the node's state and reason to the file `notes`.
note() {
    echo "$1|$(sinfo -h -N -n "${2:-n1}" -o '%T|%E' | tr -d '*')" >>notes
}
