# Prometheus alert rules. docs/operations.md says what to do for each.
#
# Other operators have the controller_runtime_* and workqueue_* metrics too. `and on (job, instance) rewire_build_info`
# keeps a rule to rewire's own.
groups:
  - name: rewire
    rules:
      - alert: RewireAbsent
        expr: absent(rewire_build_info)
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "No rewire host is being scraped."}

      - alert: RewireNoLeader
        expr: max by (job, namespace, name) (leader_election_master_status and on (job, instance) rewire_build_info) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No host holds the Lease {{ $labels.name }}, so nothing is reconciled."}

      - alert: RewireNotReady
        expr: rewire_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is not ready."}

      - alert: RewireInformerFailing
        expr: rewire_informers_failing > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not hear of changes to {{ $labels.kind }}."}

      - alert: RewireReloadRejected
        expr: rewire_reload_rejected == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} rejects its new configuration or plugin, and runs the old one."}

      - alert: RewireReplicasDiffer
        expr: count by (job, namespace) (count by (job, namespace, digest) (rewire_config_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The hosts of {{ $labels.job }} run different configurations."}

      - alert: RewirePluginFailing
        expr: sum without (reason) (rate(rewire_plugin_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The plugin {{ $labels.plugin }} of {{ $labels.controller }} keeps failing."}

      - alert: RewireEventsParked
        expr: rewire_parked_events > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The watch {{ $labels.watch }} of {{ $labels.controller }} cannot map some events."}

      - alert: RewireWatchBehind
        expr: rewire_backlog_events > 100
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The watch {{ $labels.watch }} of {{ $labels.controller }} does not keep up."}

      - alert: RewireBacklogOverflowed
        expr: increase(rewire_events_discarded_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "The watch {{ $labels.watch }} of {{ $labels.controller }} discarded its backlog."}

      # A stale key is only a suspect: its reconciler may not care about what changed.
      - alert: RewireKeysStale
        expr: rewire_stale_keys > 0
        for: 15m
        labels: {severity: info}
        annotations: {summary: "Keys of {{ $labels.controller }} have read objects that changed, and were not woken."}

      - alert: RewireReconcileMissed
        expr: increase(rewire_missed_reconciles_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "An audit has proved that the wiring of {{ $labels.controller }} missed a reconcile."}

      # A hold with no deletes left still stops every later prune. A standby cannot approve one.
      - alert: RewireDeletesHeld
        expr: rewire_hold == 1 unless on (job, instance) leader_election_master_status == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.controller }} holds deletes until somebody approves them."}

      - alert: RewireFinalizersLeft
        expr: rewire_stranded_controllers > 0 unless on (job, instance) leader_election_master_status == 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Objects cannot be deleted: they have the finalizer of a controller that is gone."}

      - alert: RewireReconcilesFailing
        expr: |
          rate(controller_runtime_reconcile_errors_total[10m])
            / sum without (result) (rate(controller_runtime_reconcile_total[10m])) > 0.1
          and on (job, instance) rewire_build_info
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "More than a tenth of the reconciles of {{ $labels.controller }} fail."}

      - alert: RewireReconcileStuck
        expr: workqueue_longest_running_processor_seconds > 600 and on (job, instance) rewire_build_info
        labels: {severity: warning}
        annotations: {summary: "A reconcile of {{ $labels.controller }} has run for more than 10 minutes."}

      # A standby keeps keys and runs none, and low priority is meant to wait.
      - alert: RewireQueueLong
        expr: |
          sum without (priority) (workqueue_depth{priority!~"-.*"}) > 100
          and on (job, instance) rewire_build_info
          unless on (job, instance) leader_election_master_status == 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The workers of {{ $labels.controller }} do not keep up."}
