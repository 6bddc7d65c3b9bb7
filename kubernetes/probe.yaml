# Runs the standalone probe once on every node; its log is the snapshot. It is for sites that cannot use
# `--transport kubernetes`. docs/fleets.md has the commands.
#
# It is privileged and has hostPID, because it enters the node's namespaces to see its mounts, network, devices,
# processes and kernel log. It gets no service account token.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpupolicy-probe
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gpupolicy-probe}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gpupolicy-probe}
    spec:
      # Add a nodeSelector to leave out the nodes that have no accelerator.
      tolerations: [{operator: Exists}]
      hostPID: true
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 5
      containers:
        - name: probe
          image: python:3.12-slim
          command: [sh, -c]
          args: ['python3 -I -S -B /probe/probe.py --enter-host --name "$NODE" && touch /tmp/done; exec sleep infinity']
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          readinessProbe:
            exec: {command: [test, -e, /tmp/done]}
            periodSeconds: 2
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0}
          volumeMounts:
            - {name: probe, mountPath: /probe, readOnly: true}
      volumes:
        - {name: probe, configMap: {name: gpupolicy-probe}}
