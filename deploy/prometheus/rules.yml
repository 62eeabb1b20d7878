groups:
  - name: phenostream
    rules:
      - alert: PhenostreamServiceDown
        expr: max by (component) (up{component!=""}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.component }} answers"
          runbook: docs/alerts.md#servicedown
      - alert: PhenostreamWorkStalled
        expr: max(phenostream_backlog) > 0 and sum(increase(phenostream_fields_total[15m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Fields are waiting and none has ended for 15 minutes"
          runbook: docs/alerts.md#workstalled
      - alert: PhenostreamLagging
        expr: sum by (stage) (phenostream_lag) > 500
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stage }} cannot keep up"
          runbook: docs/alerts.md#lagging
      - alert: PhenostreamDeadLetters
        expr: max(phenostream_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Messages could not be handled"
          runbook: docs/alerts.md#deadletters
      - alert: PhenostreamFieldsFailing
        expr: sum(increase(phenostream_fields_total{status="failed"}[15m])) > 5 + 0.1 * sum(increase(phenostream_fields_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "More than a tenth of the fields fail"
          runbook: docs/alerts.md#fieldsfailing
      - alert: PhenostreamRequestsFailing
        expr: sum(increase(phenostream_requests_total{code=~"INTERNAL|UNAVAILABLE"}[10m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Requests fail through no fault of the caller's"
          runbook: docs/alerts.md#requestsfailing
      - alert: PhenostreamResultRejected
        expr: max(phenostream_undelivered{state="rejected"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A receiver rejected a clinical result"
          runbook: docs/alerts.md#resultrejected
      - alert: PhenostreamResultOverdue
        expr: max(phenostream_undelivered_age_seconds{state="pending"}) > 900
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A clinical result has waited more than 15 minutes"
          runbook: docs/alerts.md#resultoverdue
      - alert: PhenostreamPoorPlate
        expr: sum(increase(phenostream_plates_total{quality="poor"}[1h])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A plate's Z' was below 0.5"
          runbook: docs/alerts.md#poorplate
      - alert: PhenostreamMostlyInconclusive
        expr: sum(increase(phenostream_calls_total{source="clinical",result="inconclusive"}[1d])) > 5 + 0.7 * sum(increase(phenostream_calls_total{source="clinical"}[1d]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Most clinical calls are inconclusive"
          runbook: docs/alerts.md#mostlyinconclusive
