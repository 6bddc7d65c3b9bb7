# Prometheus alert rules for gpupolicy. The manual is docs/monitoring.md.
#
# Only an alert about many nodes is critical, so a wrong policy does not page once for each node.
# `by (host)` makes one alert of a host that is reported twice, and the worse report decides.
# `last_over_time(...[5m])` keeps an alert while an agent's pod is replaced.
groups:
  - name: gpupolicy-findings
    rules:
      # A new node fails until its driver is installed. So these two alerts leave it to GPUPolicyNewNodeWaiting.
      - alert: GPUPolicyRuleFailsWidely
        expr: |
          count by (rule) (
            group by (rule, host) (last_over_time(gpupolicy_rule_status{status="fail"}[5m]))
            unless on (host) last_over_time(gpupolicy_node_held_back{why="new"}[5m]) == 1
          ) >= 5
          > 0.1 * count by (rule) (group by (rule, host) (last_over_time(gpupolicy_rule_status[5m])))
        for: 12m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.rule }} fails on {{ $value }} nodes"
          description: >-
            So many nodes rarely break at once. Look for a change of the policy or the image, a waiver that has
            expired, or a new security bulletin. `gpupolicy explain {{ $labels.rule }}` describes the rule.
            While this alert fires, the rule raises no alert for single nodes.

      # A rule's own severity is in the label rule_severity. The host (fleet) has the rules about racks.
      - alert: GPUPolicyRuleFails
        expr: |
          group by (host, rule, rule_severity) (
            label_replace(
              last_over_time(gpupolicy_rule_status{status="fail"}[5m]), "rule_severity", "$1", "severity", "(.*)"
            )
          )
          unless on (host) last_over_time(gpupolicy_node_held_back{why="new"}[5m]) == 1
          unless on (rule) ALERTS{alertname="GPUPolicyRuleFailsWidely", alertstate="firing"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.rule }} fails on {{ $labels.host }}"
          description: >-
            Run `gpupolicy audit` with your policy to see the finding and its fix. Then repair the node, or add a
            waiver. `gpupolicy explain {{ $labels.rule }}` describes the rule.

      - alert: GPUPolicyHardwareFaulty
        expr: group by (host) (last_over_time(gpupolicy_host_hardware{state="faulty"}[5m]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} has faulty hardware"
          description: >-
            Drain the node, and run `gpupolicy ticket` to write the repair ticket. A waiver does not end this
            alert, so silence it while the repair is pending.

      # The second part is an audit that is incomplete although no host is, as when a rack's rule is unknown.
      - alert: GPUPolicyAuditIncomplete
        expr: |
          group by (host) (
            last_over_time(gpupolicy_host_compliant[5m]) == 0
            unless on (job, instance, host) last_over_time(gpupolicy_host_rules{status="fail"}[5m]) > 0
          )
          or group by (host) (
            label_replace(gpupolicy_audit_exit_code == 3, "host", "(fleet)", "", "")
            unless on (job, instance) gpupolicy_host_compliant == 0
          )
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "The audit of {{ $labels.host }} has been incomplete for 2 hours"
          description: >-
            A fault may be hidden. Run `gpupolicy audit` with your policy, which says what could not be read and why.
            Common causes are an unreachable node, missing privileges and a vendor's tool that hangs.

  - name: gpupolicy-node-check
    rules:
      - alert: GPUPolicyHoldLimitReached
        expr: count(group by (host) (last_over_time(gpupolicy_node_hold_limit_reached[5m]) == 1))
        for: 8m
        labels:
          severity: critical
        annotations:
          summary: "The hold limit is reached. Failing nodes that still get jobs: {{ $value }}"
          description: >-
            If the policy is wrong, correct it, and the nodes return at their next check. If it is right, repair the
            nodes that are held back, or raise --max-held. The query `gpupolicy_node_hold_limit_reached == 1` lists
            the failing nodes that are in service.

      - alert: GPUPolicyNewNodeWaiting
        expr: group by (host) (last_over_time(gpupolicy_node_held_back{why="new"}[5m]) == 1)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} has waited 30 minutes for its first pass"
          description: >-
            The node gets no jobs until an audit passes. Read the finding in its condition GPUPolicyViolated, or in
            its Slurm drain reason. If every new node waits, check their image and the installation of the driver.

      - alert: GPUPolicyNodeHeldBack
        expr: group by (host) (last_over_time(gpupolicy_node_held_back{why="failed"}[5m]) == 1)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} failed its audit and gets no new jobs"
          description: >-
            Read the finding in the node's condition GPUPolicyViolated, or in its Slurm drain reason. Repair the
            node, or add a waiver. The node returns to service when an audit passes.

      - alert: GPUPolicySchedulerUpdateFails
        expr: group by (host) (last_over_time(gpupolicy_node_scheduler_ok[5m]) == 0)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The check on {{ $labels.host }} cannot update its scheduler"
          description: >-
            The node can be neither held back nor returned to service. Read the error in the check's log. On
            Kubernetes, check the API server and the agent's ClusterRole. On Slurm, try `scontrol ping` on the node.

  # These alerts are for a scrape target, so a central audit that stops raises one alert and not one for each host.
  - name: gpupolicy-missing-data
    rules:
      - alert: GPUPolicyAuditStale
        expr: |
          time() - min without (host) (gpupolicy_audit_timestamp_seconds or gpupolicy_host_collected_timestamp_seconds)
          > (
            3 * max without (host) (gpupolicy_node_check_interval_seconds) + 300
            or 0 * gpupolicy_audit_timestamp_seconds + 3 * 3600
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The audit from {{ or $labels.node $labels.instance }} is stale"
          description: >-
            These metrics no longer show the present state. Read the log of the agent, the Slurm check or the timer
            that writes them. If the audit reads saved snapshots, check that they are still collected.

      - alert: GPUPolicyAgentDown
        expr: up{job="gpupolicy"} unless on (job, instance) gpupolicy_audit_timestamp_seconds
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The agent on {{ or $labels.node $labels.instance }} is down, or has finished no audit"
          description: >-
            Look at the pod with `kubectl describe`, and read the logs of its containers agent and probe. If the
            pod is well, check that a network policy lets Prometheus reach port 9657.

      # kube_node_info is from kube-state-metrics. It tells a node that lost its agent from a node that was removed.
      - alert: GPUPolicyAgentMissing
        expr: |
          group by (node) (last_over_time(up{job="gpupolicy"}[1d]))
          and on (node) kube_node_info
          unless on (node) up{job="gpupolicy"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} is still in the cluster, but its agent is gone"
          description: >-
            Run `kubectl describe daemonset gpupolicy` in the agents' namespace. Check that the DaemonSet still
            selects the node and tolerates its taints. This alert ends after a day, even if the agent is still gone.

      # A node that an autoscaler removed is no longer a target, so it has no `up`.
      - alert: GPUPolicyMetricsVanished
        expr: |
          up{job!="gpupolicy"}
          and on (job, instance) last_over_time(gpupolicy_audit_timestamp_seconds[1d])
          unless on (job, instance) gpupolicy_audit_timestamp_seconds
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ or $labels.node $labels.instance }} no longer has gpupolicy's metrics"
          description: >-
            Check that node_exporter runs, and that it can read the .prom file in its textfile folder. This alert
            ends after a day, even if the metrics are still gone.

      - alert: GPUPolicyNoMetrics
        expr: absent(gpupolicy_audit_timestamp_seconds)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Prometheus has no metrics of gpupolicy"
          description: >-
            No finding can raise an alert. Check that the audits run, and that Prometheus scrapes the agents or
            node_exporter's textfile collector.

  - name: gpupolicy-upkeep
    rules:
      - alert: GPUPolicyWaiverExpiresSoon
        expr: |
          min by (rule, hosts, subject, owner) (
            last_over_time(gpupolicy_waiver_expiry_timestamp_seconds[5m]) - time() > 0
          ) < 7 * 86400
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "The waiver of {{ $labels.rule }} on {{ $labels.hosts }} expires within 7 days"
          description: >-
            The finding is still there, and it will count again. Ask {{ $labels.owner }} to fix it or to renew the
            waiver. Otherwise a node check may hold these nodes back.

      # The table's own date is the latest of any vendor. It counts only for a target that gives no vendor's date.
      - alert: GPUPolicyAdvisoriesOld
        expr: |
          floor((time() - min(
            gpupolicy_bulletins_timestamp_seconds
            or on (job, instance) gpupolicy_table_timestamp_seconds{table="advisories"}
          )) / 86400) > 120
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "The table of security bulletins is {{ $value }} days old"
          description: >-
            A driver with a later flaw passes the audit. Upgrade gpupolicy, or give a newer advisories.yaml with
            --knowledge. The query `gpupolicy_bulletins_timestamp_seconds` shows each vendor's date.
