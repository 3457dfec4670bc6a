# Prometheus rules, for a job named lakebed. docs/reference/operations.md has the cause and the cure of each.
groups:
  - name: lakebed
    rules:
      - alert: LakebedDown
        expr: up{job="lakebed"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'Prometheus cannot reach {{ $labels.instance }}'
      - alert: LakebedUnhealthy
        expr: lakebed_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} stores no message, or has lost its cluster'
      - alert: LakebedTopicHalted
        expr: lakebed_topic_halted == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The offload of {{ $labels.topic }} is halted'
      - alert: LakebedOffloadLags
        expr: lakebed_offload_lag_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.topic }} is {{ $value | humanizeDuration }} behind'
      - alert: LakebedOffloadOff
        expr: lakebed_offload_off == 1 and lakebed_warm_bytes > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Offload is off for {{ $labels.topic }}, so its messages are on one disk'
          description: 'lakebed topics offload-status {{ $labels.topic }} prints the set-offload-threshold command that switches it on'
      - alert: LakebedCurrentTableLags
        expr: lakebed_current_lag_seconds > 600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The current table of {{ $labels.topic }} is {{ $value | humanizeDuration }} behind'
      - alert: LakebedTopicHasProblems
        expr: lakebed_topic_problems > 0 unless lakebed_topic_halted == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.topic }} has an error or a warning'
      - alert: LakebedRowsUndecoded
        expr: increase(lakebed_undecoded_rows_total[15m]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: 'Messages of {{ $labels.topic }} cannot be decoded'
      - alert: LakebedRowsIncomplete
        expr: increase(lakebed_incomplete_rows_total[15m]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: 'Messages of {{ $labels.topic }} have values that fit no column'
      - alert: LakebedRowsStoredTwice
        expr: rate(lakebed_raw_rows_total[1h]) / rate(lakebed_rows_total[1h]) > 0.1 < 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the rows of {{ $labels.topic }} have __raw'
      - alert: LakebedDiskShort
        expr: lakebed_disk_short == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is short of disk'
      - alert: LakebedCollectionFails
        expr: lakebed_disk_problems > 0 and lakebed_healthy == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has an entry log that it cannot collect'
      - alert: LakebedJournalSlow
        expr: histogram_quantile(0.99, rate(lakebed_journal_sync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Sends at {{ $labels.instance }} wait for a slow disk'
