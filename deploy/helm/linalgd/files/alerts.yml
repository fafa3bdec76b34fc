# The only copy of the alert rules. Compose mounts it as it is. The chart swaps
# the job matcher for one that picks its own release, so every selector must
# spell it exactly so. Each alert has a section in the runbook, and cases in
# tests/deploy/alerts_test.yml.
groups:
  - name: linalgd.devices
    rules:
      - alert: LinalgdDeviceFault
        expr: >-
          increase(linalgd_device_faults_total{job="linalgd", error!~"hardware|unkillable"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} lost a worker: {{ $labels.error }}"
          runbook_url: docs/runbook.md#linalgddevicefault

      - alert: LinalgdHardwareFault
        expr: >-
          increase(linalgd_device_faults_total{job="linalgd", error=~"hardware|unkillable"}[1h]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.uuid }} of {{ $labels.instance }} needs a look at its node: {{ $labels.error }}"
          runbook_url: docs/runbook.md#linalgdhardwarefault

      - alert: LinalgdDeviceComputesWrongly
        expr: >-
          sum without (op, cause) (
          increase(linalgd_verification_failures_total{job="linalgd", cause="device"}[1h])) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} computed a wrong answer"
          runbook_url: docs/runbook.md#linalgddevicecomputeswrongly

      # A hard matrix now and then is ordinary, and its caller gets LAPACK's answer.
      - alert: LinalgdAnswersRecomputed
        expr: >-
          sum by (job, namespace, op) (
          increase(linalgd_verification_failures_total{job="linalgd", cause="method"}[15m])) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "Answers to {{ $labels.op }} on {{ $labels.job }} have kept missing their check for an hour"
          runbook_url: docs/runbook.md#linalgdanswersrecomputed

      # The counter catches a quarantine that is over between two scrapes.
      - alert: LinalgdDeviceQuarantined
        expr: >-
          increase(linalgd_quarantines_total{job="linalgd"}[5m]) > 0
          or max without (state) (linalgd_worker_state{job="linalgd", state="quarantined"}) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} was taken out of service"
          runbook_url: docs/runbook.md#linalgddevicequarantined

      - alert: LinalgdCpuRescue
        expr: >-
          increase(linalgd_cpu_rescues_total{job="linalgd"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} sent calls to its rescue process: {{ $labels.cause }}"
          runbook_url: docs/runbook.md#linalgdcpurescue

      # Under --no-standby the server has no such series.
      - alert: LinalgdStandbyMissing
        expr: >-
          linalgd_standby_ready{job="linalgd"} == 0
          and ignoring (state) linalgd_worker_state{job="linalgd", state="ready"} == 1
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} has no standby"
          runbook_url: docs/runbook.md#linalgdstandbymissing

      - alert: LinalgdDeviceLeftDrained
        expr: >-
          linalgd_worker_state{job="linalgd", state="draining"} == 1
        for: 4h
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} has been drained for 4 hours"
          runbook_url: docs/runbook.md#linalgddeviceleftdrained

  - name: linalgd.service
    rules:
      - alert: LinalgdServiceDown
        expr: >-
          sum by (job, namespace) (linalgd_worker_state{job="linalgd", state="ready"}) == 0
          or absent(linalgd_worker_state{job="linalgd"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No replica of {{ $labels.job }} has a ready device"
          runbook_url: docs/runbook.md#linalgdservicedown

      - alert: LinalgdReplicaDown
        expr: >-
          up{job="linalgd"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus"
          runbook_url: docs/runbook.md#linalgdreplicadown

      - alert: LinalgdCallsFailing
        expr: >-
          sum by (job, namespace) (rate(linalgd_requests_total{job="linalgd", code=~"INTERNAL|UNAVAILABLE"}[5m]))
          / sum by (job, namespace) (rate(linalgd_requests_total{job="linalgd"}[5m]))
          > 0.01
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.job }} fail on the server's side"
          runbook_url: docs/runbook.md#linalgdcallsfailing

      - alert: LinalgdQueueSlow
        expr: >-
          histogram_quantile(0.95, sum by (job, namespace, le) (
          rate(linalgd_stage_duration_seconds_bucket{job="linalgd", stage="queue"}[5m])))
          > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "One call in 20 to {{ $labels.job }} waits over a second for a worker"
          runbook_url: docs/runbook.md#linalgdqueueslow

      - alert: LinalgdSheddingLoad
        expr: >-
          sum by (job, namespace) (rate(linalgd_refusals_total{job="linalgd", reason=~"host_memory_busy|too_many_calls"}[5m]))
          / sum by (job, namespace) (rate(linalgd_requests_total{job="linalgd"}[5m]))
          > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} tells {{ $value | humanizePercentage }} of its calls to come back later"
          runbook_url: docs/runbook.md#linalgdsheddingload

      # Without --tenants-file the server has no such series.
      - alert: LinalgdTenantsFileRefused
        expr: >-
          linalgd_tenants_file_ok{job="linalgd"} == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refuses its tenants' file, and could not start with it"
          runbook_url: docs/runbook.md#linalgdtenantsfilerefused
