# Alerts on stackfleet's agents and watches. StackfleetDown expects scrape jobs whose names start with `stackfleet`.
groups:
  - name: stackfleet
    rules:
      - alert: StackfleetDown
        expr: up{job=~"stackfleet.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The stackfleet process at {{ $labels.instance }} is not answering."

      - alert: StackfleetDrift
        expr: max by (stack) (stackfleet_drift{state="drifted"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} resources of {{ $labels.stack }} have drifted from the last apply."
          description: "`stackfleet plan` shows them, and `stackfleet events --since 1d` says why a repair left them."

      - alert: StackfleetConfigNotApplied
        expr: max by (stack) (stackfleet_drift{state="unapplied"}) > 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "The watched config of {{ $labels.stack }} is not the one that was last applied."

      - alert: StackfleetKeepsDrifting
        expr: sum by (stack) (increase(stackfleet_watch_repairs_total[1h])) >= 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stack }} needs repair again and again."

      - alert: StackfleetWatchStale
        expr: >
          time() - max by (stack) (stackfleet_watch_last_success_seconds)
          > 3 * min by (stack) (stackfleet_watch_interval_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No full check of {{ $labels.stack }} has succeeded for three intervals."

      # A series appears with its first failure, which `increase` alone would miss.
      - alert: StackfleetTasksFailing
        expr: >
          increase(stackfleet_tasks_total{outcome!="done"}[15m]) > 0
          or (stackfleet_tasks_total{outcome!="done"} unless stackfleet_tasks_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "Writes of the kind {{ $labels.kind }} have ended as {{ $labels.outcome }}."

      - alert: StackfleetApiErrors
        expr: >
          sum by (instance, api) (rate(stackfleet_api_duration_seconds_count{status=~"5..|none"}[15m]))
          / sum by (instance, api) (rate(stackfleet_api_duration_seconds_count[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.api }} fail."

      - alert: StackfleetApiSlow
        expr: >
          histogram_quantile(0.9,
            sum by (instance, api, le) (rate(stackfleet_api_duration_seconds_bucket{method="GET"}[15m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the reads from {{ $labels.api }} take over 10 s."
