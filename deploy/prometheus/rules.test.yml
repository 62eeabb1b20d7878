# promtool test rules rules.test.yml
rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{component="tiling"}', values: '1 1 0x20'}
    alert_rule_test:
      - {eval_time: 2m, alertname: PhenostreamServiceDown, exp_alerts: []}
      - eval_time: 20m
        alertname: PhenostreamServiceDown
        exp_alerts:
          - exp_labels: {component: tiling, severity: critical}
            exp_annotations:
              summary: "No replica of tiling answers"
              runbook: docs/alerts.md#servicedown
  - interval: 1m
    input_series:
      - {series: 'phenostream_backlog{assay="screen"}', values: '0 5x40'}
      - {series: 'phenostream_fields_total{assay="screen"}', values: '7x40'}
    alert_rule_test:
      - {eval_time: 2m, alertname: PhenostreamWorkStalled, exp_alerts: []}
      - eval_time: 20m
        alertname: PhenostreamWorkStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Fields are waiting and none has ended for 15 minutes"
              runbook: docs/alerts.md#workstalled
  - interval: 1m
    input_series:
      - {series: 'phenostream_lag{stage="detection",lane="bulk"}', values: '0 900x40'}
    alert_rule_test:
      - {eval_time: 2m, alertname: PhenostreamLagging, exp_alerts: []}
      - eval_time: 20m
        alertname: PhenostreamLagging
        exp_alerts:
          - exp_labels: {stage: detection, severity: warning}
            exp_annotations:
              summary: "detection cannot keep up"
              runbook: docs/alerts.md#lagging
  - interval: 1m
    input_series:
      - {series: 'phenostream_dead_letters{kind="field"}', values: '0 1x40'}
    alert_rule_test:
      - {eval_time: 2m, alertname: PhenostreamDeadLetters, exp_alerts: []}
      - eval_time: 20m
        alertname: PhenostreamDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Messages could not be handled"
              runbook: docs/alerts.md#deadletters
  - interval: 1m
    input_series:
      - {series: 'phenostream_fields_total{status="failed"}', values: '0+3x40'}
      - {series: 'phenostream_fields_total{status="ok"}', values: '0+10x40'}
    alert_rule_test:
      - {eval_time: 2m, alertname: PhenostreamFieldsFailing, exp_alerts: []}
      - eval_time: 20m
        alertname: PhenostreamFieldsFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "More than a tenth of the fields fail"
              runbook: docs/alerts.md#fieldsfailing
  - interval: 1m
    input_series:
      - {series: 'phenostream_requests_total{code="UNAVAILABLE"}', values: '0+2x40'}
    alert_rule_test:
      - {eval_time: 2m, alertname: PhenostreamRequestsFailing, exp_alerts: []}
      - eval_time: 20m
        alertname: PhenostreamRequestsFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Requests fail through no fault of the caller's"
              runbook: docs/alerts.md#requestsfailing
  - interval: 1m
    input_series:
      - {series: 'phenostream_undelivered{state="rejected"}', values: '0 1x40'}
    alert_rule_test:
      - {eval_time: 2m, alertname: PhenostreamResultRejected, exp_alerts: []}
      - eval_time: 20m
        alertname: PhenostreamResultRejected
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "A receiver rejected a clinical result"
              runbook: docs/alerts.md#resultrejected
  - interval: 1m
    input_series:
      - {series: 'phenostream_undelivered_age_seconds{state="pending"}', values: '0+60x40'}
    alert_rule_test:
      - {eval_time: 2m, alertname: PhenostreamResultOverdue, exp_alerts: []}
      - eval_time: 20m
        alertname: PhenostreamResultOverdue
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "A clinical result has waited more than 15 minutes"
              runbook: docs/alerts.md#resultoverdue
  - interval: 1m
    input_series:
      - {series: 'phenostream_plates_total{quality="poor"}', values: '0 0 1x40'}
    alert_rule_test:
      - {eval_time: 2m, alertname: PhenostreamPoorPlate, exp_alerts: []}
      - eval_time: 20m
        alertname: PhenostreamPoorPlate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A plate's Z' was below 0.5"
              runbook: docs/alerts.md#poorplate
  - interval: 1m
    input_series:
      - {series: 'phenostream_calls_total{source="clinical",result="inconclusive"}', values: '0+5x40'}
      - {series: 'phenostream_calls_total{source="clinical",result="called"}', values: '0x40'}
    alert_rule_test:
      - {eval_time: 2m, alertname: PhenostreamMostlyInconclusive, exp_alerts: []}
      - eval_time: 20m
        alertname: PhenostreamMostlyInconclusive
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Most clinical calls are inconclusive"
              runbook: docs/alerts.md#mostlyinconclusive
