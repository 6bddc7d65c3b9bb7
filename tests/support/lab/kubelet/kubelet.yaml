---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration

# The node may change no cgroup, sysctl or firewall. So a pod's limits are accepted, but not enforced.
featureGates: {KubeletInUserNamespace: true}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
oomScoreAdj: 0

# The state of the machine that runs the tests must not evict a pod or remove an image.
failSwapOn: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100

authentication: {anonymous: {enabled: false}, webhook: {enabled: true}, x509: {clientCAFile: /lab/ca.crt}}
authorization: {mode: Webhook}
clusterDNS: [10.96.0.10]  # nothing answers there
resolvConf: ""

syncFrequency: 3s  # how soon a changed ConfigMap shows in a pod
nodeStatusUpdateFrequency: 2s
