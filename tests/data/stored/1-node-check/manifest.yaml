# Made by `gpupolicy kubernetes manifest` (0.1.0). To change it, run that command again and apply the result.
---
apiVersion: v1
kind: Namespace
metadata:
  name: "gpupolicy"
  labels:
    pod-security.kubernetes.io/enforce: privileged  # for the probe container
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpupolicy, namespace: "gpupolicy"}
automountServiceAccountToken: false  # only the agent container gets a token
---
# RBAC cannot say "only your own node" or "only your own taints". This policy does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gpupolicy}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: only-the-agent
      expression: request.userInfo.username == 'system:serviceaccount:gpupolicy:gpupolicy'
  variables:
    - {name: taints, expression: "object.spec.?taints.orValue([])"}
    - {name: oldTaints, expression: "oldObject.spec.?taints.orValue([])"}
    - {name: conditions, expression: "object.status.?conditions.orValue([])"}
    - {name: oldConditions, expression: "oldObject.status.?conditions.orValue([])"}
  validations:
    - message: gpupolicy may change only the node that its pod runs on
      expression: object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    - message: gpupolicy may change only its own taints
      expression: >-
        variables.taints.all(t, t in variables.oldTaints ||
        (t.key == 'gpupolicy/noncompliant' && t.effect == 'NoSchedule')) &&
        variables.oldTaints.all(t, t in variables.taints ||
        t.key in ['gpupolicy/noncompliant', 'gpupolicy/startup'])
    - message: gpupolicy may change only its own condition
      expression: >-
        variables.conditions.all(c, c in variables.oldConditions || c.type == 'GPUPolicyViolated') &&
        variables.oldConditions.all(c, c in variables.conditions || c.type == 'GPUPolicyViolated')
    - message: gpupolicy may change nothing but taints and a condition
      expression: >-
        dyn(object.metadata).?labels == dyn(oldObject.metadata).?labels &&
        dyn(object.metadata).?annotations == dyn(oldObject.metadata).?annotations &&
        dyn(object.metadata).?finalizers == dyn(oldObject.metadata).?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences &&
        dyn(object.spec).?unschedulable == dyn(oldObject.spec).?unschedulable &&
        dyn(object.spec).?providerID == dyn(oldObject.spec).?providerID &&
        dyn(object.spec).?podCIDRs == dyn(oldObject.spec).?podCIDRs &&
        dyn(object.status).?allocatable == dyn(oldObject.status).?allocatable &&
        dyn(object.status).?capacity == dyn(oldObject.status).?capacity &&
        dyn(object.status).?addresses == dyn(oldObject.status).?addresses &&
        dyn(object.status).?daemonEndpoints == dyn(oldObject.status).?daemonEndpoints &&
        dyn(object.status).?nodeInfo == dyn(oldObject.status).?nodeInfo &&
        dyn(object.status).?volumesAttached == dyn(oldObject.status).?volumesAttached &&
        dyn(object.status).?volumesInUse == dyn(oldObject.status).?volumesInUse
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gpupolicy}
spec: {policyName: gpupolicy, validationActions: [Deny]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpupolicy}
rules:
  # To read the node's taints and devices, and to change our taints.
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  # To write the condition.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # To count the nodes that are held back.
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpupolicy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpupolicy}
subjects: [{kind: ServiceAccount, name: gpupolicy, namespace: "gpupolicy"}]
---
# Kubernetes keeps the events of nodes in this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpupolicy-events, namespace: default}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpupolicy-events, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpupolicy-events}
subjects: [{kind: ServiceAccount, name: gpupolicy, namespace: "gpupolicy"}]
---
# With --taint, the agents take turns here, so that together they keep to the limit.
apiVersion: v1
kind: ConfigMap
metadata: {name: gpupolicy-claims, namespace: "gpupolicy"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpupolicy-claims, namespace: "gpupolicy"}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [gpupolicy-claims], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpupolicy-claims, namespace: "gpupolicy"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpupolicy-claims}
subjects: [{kind: ServiceAccount, name: gpupolicy, namespace: "gpupolicy"}]
---
# Jobs do not push the pod off a full node, and the pod never pushes a job off.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: gpupolicy}
value: 1000000000
preemptionPolicy: Never
---
apiVersion: v1
kind: ConfigMap
metadata: {name: gpupolicy, namespace: "gpupolicy"}
data:
  "settings.json": |
    {
      "format": "gpupolicy.node-check/1",
      "policies": [
        {
          "name": "h100",
          "layers": [
            "nvidia-h100.yaml",
            "h100.yaml"
          ]
        }
      ],
      "waivers": [],
      "tables": [],
      "only": [
        "gpu",
        "fabric"
      ],
      "timeout_s": null,
      "interval_s": 300.0,
      "startup_taint": "gpupolicy/startup",
      "hold_taint": "gpupolicy/noncompliant",
      "taint_failing": true,
      "max_held": "5",
      "node_selector": {
        "kubernetes.io/os": "linux",
        "pool": "h100"
      }
    }
  "nvidia-h100.yaml": |
    # HGX H100 or H200 with eight SXM GPUs. Extend it, and add what is yours: firmware, RDMA ports, a power cap.
    #
    # Driver branches: https://docs.nvidia.com/datacenter/tesla/drivers/620/supported-drivers-and-cuda-toolkit-versions.html
    # Version floors: NVIDIA security bulletin 5861.
    version: 1
    name: nvidia-h100
    description: HGX H100 or H200, eight SXM GPUs

    match: {models: [H100, H200]}

    gpus:
      vendor: nvidia
      model: [H100, H200]
      count: 8
      ecc: enabled
      persistence: enabled
      links: 18
      pcie: {width: 16}

    # NVIDIA ties no branch to a kernel, so the rows name none. Add the kernels that you have qualified.
    matrix:
      - name: r580                 # long-term, through 2028-06
        driver: ">=580.178.04, <581"
      - name: r595                 # production, through 2027-03
        driver: ">=595.91.07, <596"
      - name: r620                 # long-term, through 2029-09; it has open modules only
        driver: 620.*
        module: open

    kernel:
      modules: {forbid: [nouveau]}

    # For GPUDirect RDMA on bare metal, NCCL's troubleshooting guide asks for these too. They give up isolation between
    # devices, so they are yours to choose:
    #   gpus: {pcie: {acs: disabled}}
    #   kernel: {iommu: [off, passthrough]}
  "h100.yaml": |
    extends: nvidia-h100
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpupolicy
  namespace: "gpupolicy"
  labels: {app.kubernetes.io/name: gpupolicy}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gpupolicy}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gpupolicy}
      annotations:
        kubectl.kubernetes.io/default-container: agent
    spec:
      serviceAccountName: gpupolicy
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: gpupolicy
      nodeSelector: {"kubernetes.io/os": "linux", "pool": "h100"}
      tolerations: [{operator: Exists}]  # to audit tainted and cordoned nodes too
      hostPID: true  # to see the node's processes, and to enter the namespaces of its first one
      containers:
        # Reads the node. It has no token, opens no port, and runs only the probe.
        - name: probe
          image: "team/gpupolicy:1"
          command: [gpupolicy, kubernetes, probe]
          resources:
            requests: {cpu: 100m, memory: 128Mi}  # no limit, because a vendor's tool that is killed looks like a fault
          securityContext:
            # nvidia-smi and amd-smi must open the devices' files, and no capability allows that to a container.
            privileged: true
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/gpupolicy, readOnly: true}
            - {name: socket, mountPath: /run/gpupolicy, readOnly: true}
        # Applies the policy, talks to the API server and serves the metrics.
        - name: agent
          image: "team/gpupolicy:1"
          command: [gpupolicy, kubernetes, agent]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports: [{name: metrics, containerPort: 9657}]
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            periodSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/gpupolicy, readOnly: true}
            - {name: socket, mountPath: /run/gpupolicy}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - {name: config, configMap: {name: gpupolicy}}
        - {name: socket, emptyDir: {}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
