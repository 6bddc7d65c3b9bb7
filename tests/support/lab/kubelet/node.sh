# The first process of a node's mount, network, PID, UTS and IPC namespaces. It moves into a throwaway overlay of a
# Debian root, and runs containerd and a kubelet there. It starts in the node's folder, which becomes /lab.
# The machine's cgroups and its /proc/sys are read-only in the node, except for the node's own /proc/sys/net.
#
# node.sh NAME DEBIAN-ROOT KUBELET CNI-FOLDER IMAGES CLUSTER-NETWORK ADDRESS GATEWAY [KUBELET'S FLAG]...
set -eu
name=$1 debian=$2 kubelet=$3 cni=$4 images=$5 cluster_network=$6 address=$7 gateway=$8
shift 8
read -r pid _ </proc/self/stat # /proc is still the machine's, so this is the id that the tests see

hostname "$name"
ip link set lo up
ip link add eth0 type veth peer name "node${address##*.}" netns "$cluster_network"
nsenter --net="$cluster_network" ip link set "node${address##*.}" master nodes up
ip address add "$address/24" dev eth0
ip link set eth0 up
ip route add default via "$gateway"

# read_only SOURCE PATH: shows a file or a folder of the machine in the node.
read_only() {
    if [ -d "$1" ]; then mkdir -p "$root$2"; else [ -e "$root$2" ] || touch "$root$2"; fi
    mount --bind -o ro "$1" "$root$2"
}

mkdir overlay
mount -t tmpfs tmpfs overlay
mkdir overlay/{upper,work,root}
root=$PWD/overlay/root
mount -t overlay overlay -o "lowerdir=$debian,upperdir=overlay/upper,workdir=overlay/work" "$root"
for folder in dev run sys var/lib/containerd var/lib/kubelet; do
    mkdir -p "$root/$folder"
    mount -t tmpfs -o mode=755 tmpfs "$root/$folder"
done
cp -a /dev/{null,zero,full,random,urandom,tty} "$root/dev"
mkdir "$root"/{dev/pts,dev/shm,lab,old}
mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
ln -s pts/ptmx "$root/dev/ptmx"
ln -s /proc/self/fd "$root/dev/fd"
mount --bind . "$root/lab"
read_only "$kubelet" /usr/local/bin/kubelet
read_only "$cni" /opt/cni/bin
read_only "$images" /opt/images
read_only "$(dirname "$0")" /opt/kubelet

# The simulated machine. Its /sys replaces the real one, but for what the kubelet counts and runc looks for.
tar -C machine -c --exclude=./proc . | tar -C "$root" -x --keep-directory-symlink --no-overwrite-dir
read_only /sys/devices/system/cpu /sys/devices/system/cpu
read_only /sys/devices/system/node /sys/devices/system/node
for folder in $(findmnt --submounts --list --noheadings --output TARGET /sys/fs/cgroup); do
    read_only "$folder" "$folder"
done

mount -t proc proc "$root/proc"
mount --bind "$root/proc/sys/net" "$root/proc/sys/net"
mount --rbind "$root/proc/sys" "$root/proc/sys"
mount -o remount,bind,ro "$root/proc/sys"
for path in cmdline driver loadavg modules pressure sys/kernel/{osrelease,numa_balancing,panic,panic_on_oops} \
    sys/vm/overcommit_memory; do
    # Nothing can be added to /proc, so what this kernel lacks stays absent.
    if [ -e "$root/proc/$path" ]; then
        read_only "machine/proc/$path" "/proc/$path"
    fi
done

cd "$root"
pivot_root . old
cd /
export PATH=/usr/local/bin:/usr/sbin:/usr/bin
hash -r
umount --lazy /old
mount --make-rshared /
printf '127.0.0.1 localhost\n%s %s\n' "$address" "$name" >/etc/hosts
: >/etc/resolv.conf

containerd --config /opt/kubelet/containerd.toml >/lab/containerd.log 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
for archive in /opt/images/*.tar; do
    ctr --connect-timeout 5m --namespace k8s.io images import "$archive" >&2
done
kubelet --config /lab/kubelet.json --kubeconfig /lab/kubeconfig --node-ip "$address" "$@" >/lab/kubelet.log 2>&1 &
echo "$pid"
# The shell stays, to reap the processes that lose their parent.
sleep infinity >/dev/null &
wait
