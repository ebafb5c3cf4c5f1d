# Each `runbook` is a section of docs/runbook.md.

groups:
  - name: onlearn
    rules:
      - alert: OnlearnConsoleDown
        expr: up{job="onlearn"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The console cannot be scraped, so no other alert can fire.
          runbook: the-daemon-or-the-console-is-down

      # A pod that is gone is no longer a target, so it has no `up` to be 0.
      - alert: OnlearnGone
        expr: absent(up{job="onlearn"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: There is no console to scrape, so no other alert can fire.
          runbook: the-daemon-or-the-console-is-down

      - alert: OnlearnDown
        expr: onlearn_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The daemon does not answer.
          runbook: the-daemon-or-the-console-is-down

      - alert: OnlearnRestarting
        expr: resets(onlearn_uptime_seconds[30m]) > 2
        labels: { severity: warning }
        annotations:
          summary: The daemon keeps restarting.
          runbook: the-daemon-or-the-console-is-down

      - alert: OnlearnDiskFailing
        expr: onlearn_disk_failing == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Lessons are refused because the disk is full or failing.
          runbook: the-disk-is-full-or-failing

      - alert: OnlearnDiskNearlyFull
        expr: onlearn_alarms{alarm="disk_nearly_full"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The disk is nearly full.
          runbook: the-disk-is-full-or-failing

      - alert: OnlearnModelsUnavailable
        expr: onlearn_models_unavailable > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Some models are out of service.
          runbook: a-model-is-unavailable

      - alert: OnlearnDrift
        expr: onlearn_model_drift_seq
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.model }} got worse after seq {{ $value | printf "%.0f" }}.'
          runbook: a-model-got-worse

      - alert: OnlearnBelowBaseline
        expr: >-
          onlearn_model_recent_accuracy < onlearn_model_majority_accuracy - 0.05
          and increase(onlearn_model_learned_total[1h]) > 250
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.model }} does worse than always saying its commonest label.'
          runbook: a-model-got-worse

      - alert: OnlearnGoingBlind
        expr: onlearn_model_alarm{alarm=~"inputs_changed|rare_label_lost|label_rate_changed"} == 1
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.model }} has raised {{ $labels.alarm }}.'
          runbook: a-model-is-going-blind

      - alert: OnlearnUnnamedAlarm
        expr: onlearn_alarms{alarm!="disk_nearly_full"} > 0 unless ignoring (model) onlearn_model_alarm
        labels: { severity: warning }
        annotations:
          summary: A model has raised {{ $labels.alarm }}, and the scraper has no token to see which.
          runbook: a-model-got-worse

      - alert: OnlearnLabelsStopped
        expr: onlearn_model_alarm{alarm="labels_stopped"} == 1
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.model }} still predicts, but gets no labels.'
          runbook: labels-have-stopped

      - alert: OnlearnUndertrained
        expr: onlearn_model_alarm{alarm="undertrained"} == 1
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.model }} calls nothing spam, since it has been taught too little.'
          runbook: a-filter-is-undertrained

      - alert: OnlearnRulesOutdated
        expr: onlearn_model_alarm{alarm="rules_outdated"} == 1
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.model }} filters mail by the rules of an earlier release.'
          runbook: a-filter-keeps-older-rules

      - alert: OnlearnPredictionsShifted
        expr: onlearn_model_alarm{alarm="predictions_shifted"} == 1
        labels: { severity: info }
        annotations:
          summary: The mix of labels that {{ $labels.model }} predicts has shifted.
          runbook: predictions-have-shifted

      - alert: OnlearnOverloaded
        expr: rate(onlearn_errors_total{code="busy"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The daemon keeps turning requests away as busy.
          runbook: the-daemon-is-slow-or-busy

      - alert: OnlearnSlowPredictions
        expr: histogram_quantile(0.99, rate(onlearn_request_seconds_bucket{op="predict"}[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than one prediction in a hundred takes over 250 ms.
          runbook: the-daemon-is-slow-or-busy

      - alert: OnlearnBugs
        expr: increase(onlearn_errors_total{code=~"internal|plugin_failed"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Requests fail with {{ $labels.code }}.
          runbook: requests-fail-with-a-bug
