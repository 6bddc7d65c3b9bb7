# The first process of a cluster's network and PID namespaces: the nodes' bridge, etcd, the API server, the
# controllers and the scheduler. It runs in the cluster's folder. When its input ends, the whole cluster ends.
#
# control-plane.sh BRIDGE-ADDRESS SERVICE-ADDRESS
set -eu
address=$1
service=$2 # no kube-proxy runs, so the API server itself listens where pods look for it

ip link set lo up
ip link add nodes type bridge
ip address add "$address/24" dev nodes
ip address add "$service/32" dev lo
ip link set nodes up
echo 1 >/proc/sys/net/ipv4/ip_forward # of this network namespace

etcd --data-dir etcd --unsafe-no-fsync >etcd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --secure-port 443 --advertise-address "$address" \
    --tls-cert-file api.crt --tls-private-key-file api.key --client-ca-file ca.crt \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction --allow-privileged \
    --endpoint-reconciler-type none --service-cluster-ip-range "${service%.1}.0/24" \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --kubelet-client-certificate admin.crt --kubelet-client-key admin.key \
    --kubelet-preferred-address-types InternalIP >kube-apiserver.log 2>&1 &

controllers=daemonset,replicaset,deployment,job,ttl-after-finished,garbagecollector,podgc,namespace,serviceaccount
controllers+=,root-ca-cert-publisher,disruption,nodelifecycle,taint-eviction-controller
controllers+=,validatingadmissionpolicy-status-controller
{
    until kubectl get --raw /readyz >/dev/null 2>&1; do sleep 0.5; done
    common=(--kubeconfig admin.kubeconfig --leader-elect=false --secure-port 0)
    kube-controller-manager "${common[@]}" --controllers "$controllers" --root-ca-file ca.crt \
        --node-monitor-period 1s --node-monitor-grace-period 5m >kube-controller-manager.log 2>&1 &
    kube-scheduler "${common[@]}" >kube-scheduler.log 2>&1 &
} &

# /proc is still the machine's, so this is the id that the tests see.
read -r pid _ </proc/self/stat
echo "$pid"
read -r _ || true
