# For `promtool test rules`. The host `bad` has every trouble. The standby `idle` and the operator `other` look as if
# they had some, and must raise nothing.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'rewire_build_info{job="r", instance="bad"}', values: 1x30}
      - {series: 'rewire_ready{job="r", instance="bad"}', values: 0x30}
      - {series: 'rewire_informers_failing{job="r", instance="bad"}', values: 1x30}
      - {series: 'rewire_reload_rejected{job="r", instance="bad"}', values: 1x30}
      - {series: 'rewire_config_info{job="r", instance="bad", digest="a"}', values: 1x30}
      - {series: 'rewire_plugin_failures_total{job="r", instance="bad", reason="trap"}', values: 0+1x30}
      - {series: 'rewire_parked_events{job="r", instance="bad"}', values: 1x30}
      - {series: 'rewire_backlog_events{job="r", instance="bad"}', values: 101x30}
      - {series: 'rewire_events_discarded_total{job="r", instance="bad"}', values: 0x20 9x9}
      - {series: 'rewire_stale_keys{job="r", instance="bad"}', values: 1x30}
      - {series: 'rewire_missed_reconciles_total{job="r", instance="bad"}', values: 0x20 1x9}
      - {series: 'rewire_hold{job="r", instance="bad"}', values: 1x30}
      - {series: 'rewire_stranded_controllers{job="r", instance="bad"}', values: 1x30}
      - {series: 'controller_runtime_reconcile_errors_total{job="r", instance="bad"}', values: 0+2x30}
      - {series: 'controller_runtime_reconcile_total{job="r", instance="bad", result="error"}', values: 0+2x30}
      - {series: 'controller_runtime_reconcile_total{job="r", instance="bad", result="success"}', values: 0+8x30}
      - {series: 'workqueue_longest_running_processor_seconds{job="r", instance="bad"}', values: 0+60x30}
      - {series: 'workqueue_depth{job="r", instance="bad", priority="0"}', values: 101x30}
      - {series: 'leader_election_master_status{job="r", instance="bad", name="held"}', values: 1x30}

      - {series: 'rewire_build_info{job="r", instance="idle"}', values: 1x30}
      - {series: 'rewire_ready{job="r", instance="idle"}', values: 0 0 1x28}
      - {series: 'rewire_config_info{job="r", instance="idle", digest="b"}', values: 1x30}
      - {series: 'rewire_plugin_failures_total{job="r", instance="idle", reason="trap"}', values: 0 5x29}
      - {series: 'rewire_hold{job="r", instance="idle"}', values: 1x30}
      - {series: 'rewire_stranded_controllers{job="r", instance="idle"}', values: 1x30}
      - {series: 'workqueue_depth{job="r", instance="idle", priority="0"}', values: 500x30}
      - {series: 'leader_election_master_status{job="r", instance="idle", name="held"}', values: 0x30}

      - {series: 'rewire_build_info{job="r", instance="alone"}', values: 1x30}
      - {series: 'rewire_stale_keys{job="r", instance="alone"}', values: 0x20 3x9}
      - {series: 'rewire_missed_reconciles_total{job="r", instance="alone"}', values: 2x30}
      - {series: 'rewire_hold{job="r", instance="alone"}', values: 0x30}
      - {series: 'rewire_stranded_controllers{job="r", instance="alone"}', values: 0x30}
      - {series: 'leader_election_master_status{job="r", instance="alone", name="free"}', values: 0x30}

      - {series: 'controller_runtime_reconcile_errors_total{job="o", instance="other"}', values: 0+2x30}
      - {series: 'controller_runtime_reconcile_total{job="o", instance="other", result="error"}', values: 0+2x30}
      - {series: 'workqueue_longest_running_processor_seconds{job="o", instance="other"}', values: 0+60x30}
      - {series: 'workqueue_depth{job="o", instance="other", priority="0"}', values: 500x30}
      - {series: 'leader_election_master_status{job="o", instance="other", name="theirs"}', values: 0x30}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, instance, name) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RewireNoLeader", name="free"}', value: 1}
          - {labels: '{alertname="RewireNotReady", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireInformerFailing", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireReloadRejected", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireReplicasDiffer"}', value: 1}
          - {labels: '{alertname="RewirePluginFailing", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireEventsParked", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireWatchBehind", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireBacklogOverflowed", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireKeysStale", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireReconcileMissed", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireDeletesHeld", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireFinalizersLeft", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireReconcilesFailing", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireReconcileStuck", instance="bad"}', value: 1}
          - {labels: '{alertname="RewireQueueLong", instance="bad"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="RewireAbsent"}', value: 1}
