# promtool test rules alerts_test.yml
# Each alert is first quiet and then fires. Series have one value a minute.

rule_files:
  - alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: up{job="onlearn"}
        values: 1x5 0x10
      - series: up{job="other"}
        values: 0x15
    alert_rule_test:
      - { alertname: OnlearnConsoleDown, eval_time: 7m }
      - alertname: OnlearnConsoleDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical, job: onlearn }
            exp_annotations:
              summary: The console cannot be scraped, so no other alert can fire.
              runbook: the-daemon-or-the-console-is-down

  - interval: 1m
    input_series:
      - series: onlearn_up
        values: 1 1 0 1 1 1 0x5
    alert_rule_test:
      - { alertname: OnlearnDown, eval_time: 2m }
      - alertname: OnlearnDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The daemon does not answer.
              runbook: the-daemon-or-the-console-is-down

  - interval: 1m
    input_series:
      - series: onlearn_uptime_seconds
        values: 900 960 30 90 30 90 30
    alert_rule_test:
      - { alertname: OnlearnRestarting, eval_time: 5m }
      - alertname: OnlearnRestarting
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The daemon keeps restarting.
              runbook: the-daemon-or-the-console-is-down

  - interval: 1m
    input_series:
      - series: onlearn_disk_failing
        values: 0x5 1x5
    alert_rule_test:
      - { alertname: OnlearnDiskFailing, eval_time: 5m }
      - alertname: OnlearnDiskFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Lessons are refused because the disk is full or failing.
              runbook: the-disk-is-full-or-failing

  - interval: 1m
    input_series:
      - series: onlearn_alarms{alarm="disk_nearly_full"}
        values: 0x5 1x10
      - series: onlearn_alarms{alarm="drift_detected"}
        values: 1x15
    alert_rule_test:
      - { alertname: OnlearnDiskNearlyFull, eval_time: 8m }
      - alertname: OnlearnDiskNearlyFull
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, alarm: disk_nearly_full }
            exp_annotations:
              summary: The disk is nearly full.
              runbook: the-disk-is-full-or-failing

  - interval: 1m
    input_series:
      - series: onlearn_models_unavailable
        values: 0x5 2x5
    alert_rule_test:
      - { alertname: OnlearnModelsUnavailable, eval_time: 5m }
      - alertname: OnlearnModelsUnavailable
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Some models are out of service.
              runbook: a-model-is-unavailable

  - interval: 1m
    input_series:
      - series: onlearn_model_drift_seq{model="inbox"}
        values: _x5 12345678x5
    alert_rule_test:
      - { alertname: OnlearnDrift, eval_time: 3m }
      - alertname: OnlearnDrift
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, model: inbox }
            exp_annotations:
              summary: inbox got worse after seq 12345678.
              runbook: a-model-got-worse

  - interval: 1m
    input_series:
      - series: onlearn_model_recent_accuracy{model="inbox"}
        values: 0.9x20 0.5x60
      - series: onlearn_model_majority_accuracy{model="inbox"}
        values: 0.7x80
      - series: onlearn_model_learned_total{model="inbox"}
        values: 0+100x80
      - series: onlearn_model_recent_accuracy{model="idle"}
        values: 0.1x80
      - series: onlearn_model_majority_accuracy{model="idle"}
        values: 0.7x80
      - series: onlearn_model_learned_total{model="idle"}
        values: 5x80
    alert_rule_test:
      - { alertname: OnlearnBelowBaseline, eval_time: 45m }
      - alertname: OnlearnBelowBaseline
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: warning, model: inbox }
            exp_annotations:
              summary: inbox does worse than always saying its commonest label.
              runbook: a-model-got-worse

  - interval: 1m
    input_series:
      - series: onlearn_model_alarm{model="inbox", alarm="labels_stopped"}
        values: _x5 1x5
      - series: onlearn_model_alarm{model="inbox", alarm="drift_detected"}
        values: 1x10
    alert_rule_test:
      - { alertname: OnlearnLabelsStopped, eval_time: 3m }
      - alertname: OnlearnLabelsStopped
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, model: inbox, alarm: labels_stopped }
            exp_annotations:
              summary: inbox still predicts, but gets no labels.
              runbook: labels-have-stopped

  - interval: 1m
    input_series:
      - series: onlearn_model_alarm{model="mail", alarm="undertrained"}
        values: _x5 1x5
    alert_rule_test:
      - { alertname: OnlearnUndertrained, eval_time: 3m }
      - alertname: OnlearnUndertrained
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, model: mail, alarm: undertrained }
            exp_annotations:
              summary: mail calls nothing spam, since it has been taught too little.
              runbook: a-filter-is-undertrained

  - interval: 1m
    input_series:
      - series: onlearn_model_alarm{model="mail", alarm="rules_outdated"}
        values: _x5 1x5
    alert_rule_test:
      - { alertname: OnlearnRulesOutdated, eval_time: 3m }
      - alertname: OnlearnRulesOutdated
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, model: mail, alarm: rules_outdated }
            exp_annotations:
              summary: mail filters mail by the rules of an earlier release.
              runbook: a-filter-keeps-older-rules

  - interval: 1m
    input_series:
      - series: onlearn_model_alarm{model="inbox", alarm="predictions_shifted"}
        values: _x5 1x5
      - series: onlearn_model_alarm{model="inbox", alarm="drift_detected"}
        values: 1x10
    alert_rule_test:
      - { alertname: OnlearnPredictionsShifted, eval_time: 3m }
      - alertname: OnlearnPredictionsShifted
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: info, model: inbox, alarm: predictions_shifted }
            exp_annotations:
              summary: The mix of labels that inbox predicts has shifted.
              runbook: predictions-have-shifted

  - interval: 1m
    input_series:
      - series: onlearn_errors_total{code="busy"}
        values: 0 0 9x20 9+60x20
      - series: onlearn_errors_total{code="invalid"}
        values: 0+60x45
    alert_rule_test:
      - { alertname: OnlearnOverloaded, eval_time: 15m }
      - alertname: OnlearnOverloaded
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, code: busy }
            exp_annotations:
              summary: The daemon keeps turning requests away as busy.
              runbook: the-daemon-is-slow-or-busy

  - interval: 1m
    input_series:
      - series: onlearn_request_seconds_bucket{op="predict", le="0.25"}
        values: 0+1000x20 20900+900x20
      - series: onlearn_request_seconds_bucket{op="predict", le="1.0"}
        values: 0+1000x41
      - series: onlearn_request_seconds_bucket{op="predict", le="+Inf"}
        values: 0+1000x41
    alert_rule_test:
      - { alertname: OnlearnSlowPredictions, eval_time: 20m }
      - alertname: OnlearnSlowPredictions
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, op: predict }
            exp_annotations:
              summary: More than one prediction in a hundred takes over 250 ms.
              runbook: the-daemon-is-slow-or-busy

  - interval: 1m
    input_series:
      - series: onlearn_errors_total{code="plugin_failed"}
        values: 0x5 1x5
      - series: onlearn_errors_total{code="invalid"}
        values: 0+60x10
    alert_rule_test:
      - { alertname: OnlearnBugs, eval_time: 5m }
      - alertname: OnlearnBugs
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, code: plugin_failed }
            exp_annotations:
              summary: Requests fail with plugin_failed.
              runbook: requests-fail-with-a-bug

  - interval: 1m
    input_series:
      - series: up{job="onlearn"}
        values: 1x5 stale
    alert_rule_test:
      - { alertname: OnlearnGone, eval_time: 7m }
      - alertname: OnlearnGone
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical, job: onlearn }
            exp_annotations:
              summary: There is no console to scrape, so no other alert can fire.
              runbook: the-daemon-or-the-console-is-down

  - interval: 1m
    input_series:
      - series: onlearn_alarms{alarm="inputs_changed"}
        values: 0 1 1
      - series: onlearn_model_alarm{alarm="inputs_changed", model="fraud"}
        values: _ 1 stale
    alert_rule_test:
      - { alertname: OnlearnGoingBlind, eval_time: 0m }
      - alertname: OnlearnGoingBlind
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, alarm: inputs_changed, model: fraud }
            exp_annotations:
              summary: fraud has raised inputs_changed.
              runbook: a-model-is-going-blind
      - { alertname: OnlearnUnnamedAlarm, eval_time: 1m }
      - alertname: OnlearnUnnamedAlarm
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, alarm: inputs_changed }
            exp_annotations:
              summary: A model has raised inputs_changed, and the scraper has no token to see which.
              runbook: a-model-got-worse
