# An API server and its etcd. No kubelet runs, so tests create the Node objects.
openssl genrsa -out account.key 2048 2>/dev/null
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens.csv
etcd --data-dir etcd >etcd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --bind-address 127.0.0.1 \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 \
    --token-auth-file tokens.csv --authorization-mode RBAC --allow-privileged --service-account-issuer https://localhost \
    --service-account-key-file account.key --service-account-signing-key-file account.key >api.log 2>&1 &
export KUBECONFIG=$PWD/kubeconfig KUBECACHEDIR=$PWD/cache
kubectl config set-cluster test --server https://127.0.0.1:6443 --certificate-authority "$PWD/certs/apiserver.crt"
kubectl config set-credentials admin --token "$token"
kubectl config set-context test --cluster test --user admin
kubectl config use-context test
for _ in $(seq 240); do
    kubectl get --raw /readyz >/dev/null 2>&1 && kubectl get namespace default >/dev/null 2>&1 && break
    sleep 0.5
done
