# Prometheus rules for `pgbpf agent`. Name this file under rule_files. The windows suit an
# --interval of up to 5 minutes.
groups:
  - name: pgbpf-huge-pages
    rules:
      # A container gets a new id at each start, so there a program goes by its name alone.
      - record: program:pgbpf_huge_page_ratio:avg10m
        expr: |
          max by (job, instance, service, comm) (
            label_replace(avg_over_time(pgbpf_huge_page_ratio[10m]),
                          "service", "(container)", "service", "[0-9a-f]{12}"))

      # What it has had for a tenth of the last day: no blip, and not yet forgotten by morning.
      - record: program:pgbpf_huge_page_ratio:usual
        expr: quantile_over_time(0.9, program:pgbpf_huge_page_ratio:avg10m[1d])

      - alert: PgbpfHugePageCoverageLost
        expr: |
          program:pgbpf_huge_page_ratio:usual - program:pgbpf_huge_page_ratio:avg10m > 0.2
          and program:pgbpf_huge_page_ratio:avg10m < program:pgbpf_huge_page_ratio:usual / 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.comm }} of {{ $labels.service }} on {{ $labels.instance }} has
            {{ $value | humanizePercentage }} less of its accesses on huge pages than usual.
          description: >-
            A restart undoes `pgbpf promote`, and can find the hugetlb pool short or memory
            fragmented. `pgbpf advise` gives the switch.

      - alert: PgbpfHugePagesDoHarm
        expr: |
          sum by (job, instance, service) (
            rate(pgbpf_service_gain_cpu_seconds_total{action="demote", bound="low"}[15m]) > 0.01)
          / sum by (job, instance, service) (rate(pgbpf_service_cpu_seconds_total[15m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.service }} on {{ $labels.instance }} may save
            {{ $value | humanizePercentage }} or more of its CPU time on base pages.
          description: >-
            It spends more on zeroing or compacting for huge pages than they save.
            `pgbpf advise` gives the switch.

      - alert: PgbpfHugePageGainAvailable
        expr: |
          sum by (job, instance, service) (
            rate(pgbpf_service_gain_cpu_seconds_total{action="promote", bound="low"}[1h]) > 0.02)
          / sum by (job, instance, service) (rate(pgbpf_service_cpu_seconds_total[1h])) > 0.03
        for: 1h
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.service }} on {{ $labels.instance }} may save
            {{ $value | humanizePercentage }} or more of its CPU time on huge pages.
          description: >-
            `pgbpf advise` gives the switch, and the memory that it adds.
            `pgbpf promote --trial` measures the gain.

  - name: pgbpf-agent
    rules:
      - alert: PgbpfAgentDown
        expr: up == 0 and on (job, instance) last_over_time(pgbpf_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.instance }} cannot be scraped.
          description: See whether it runs, and whether Prometheus has its token.

      # This also finds the textfile of an agent that has ended.
      - alert: PgbpfAgentStalled
        expr: |
          time() - (pgbpf_last_interval_timestamp_seconds or pgbpf_start_time_seconds)
          > 2 * pgbpf_interval_seconds + 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The agent on {{ $labels.instance }} has finished no interval for
            {{ $value | humanizeDuration }}.
          description: Its log says whether it waits for its CPU limit, or hangs.

      - alert: PgbpfAgentLosesSamples
        expr: |
          sum by (job, instance) (rate(pgbpf_lost_samples_total[15m]))
          / sum by (job, instance) (rate(pgbpf_samples_total[15m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The agent on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its
            samples.
          description: Lower its --freq.

      - alert: PgbpfAgentLosesSnapshots
        expr: |
          increase(pgbpf_snapshot_failures_total[15m])
          + increase(pgbpf_dropped_intervals_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.instance }} has not saved every interval.
          description: Its log says why. Most often the disk is nearly full.
