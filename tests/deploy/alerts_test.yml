# For `promtool test rules`. Samples are a minute apart: 0x9 is ten zeros, and
# 0+60x9 is a counter that rises by one a second.
rule_files:
  - ../../deploy/helm/linalgd/files/alerts.yml

tests:
  - name: the first fault alerts, for ten minutes
    interval: 1m
    input_series:
      - series: linalgd_device_faults_total{job="linalgd", instance="a", device="cuda:0", error="crash"}
        values: 0x4 1x30
      - series: linalgd_device_faults_total{job="linalgd", instance="a", device="cuda:1", error="crash"}
        values: 0x35
    alert_rule_test:
      - {eval_time: 4m, alertname: LinalgdDeviceFault}
      - eval_time: 5m
        alertname: LinalgdDeviceFault
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd, instance: a, device: "cuda:0", error: crash}
            exp_annotations:
              summary: "cuda:0 of a lost a worker: crash"
              runbook_url: docs/runbook.md#linalgddevicefault
      - {eval_time: 5m, alertname: LinalgdHardwareFault}
      - {eval_time: 16m, alertname: LinalgdDeviceFault}

  - name: a restart that resets the counter is no fault
    interval: 1m
    input_series:
      - series: linalgd_device_faults_total{job="linalgd", instance="a", device="cuda:0", error="crash"}
        values: 3x14 0x10
    alert_rule_test:
      - {eval_time: 17m, alertname: LinalgdDeviceFault}

  - name: a hardware fault is critical, and alerts once
    interval: 1m
    input_series:
      - series: linalgd_device_faults_total{job="linalgd", instance="a", uuid="GPU-1", error="hardware"}
        values: 0x4 1x30
    alert_rule_test:
      - {eval_time: 6m, alertname: LinalgdDeviceFault}
      - eval_time: 30m
        alertname: LinalgdHardwareFault
        exp_alerts:
          - exp_labels: {severity: critical, job: linalgd, instance: a, uuid: GPU-1, error: hardware}
            exp_annotations:
              summary: "GPU-1 of a needs a look at its node: hardware"
              runbook_url: docs/runbook.md#linalgdhardwarefault

  - name: a blamed device is critical at once, and alerts once for all operations
    interval: 1m
    input_series:
      - series: linalgd_verification_failures_total{job="linalgd", instance="a", device="cuda:0", op="eigh", cause="device"}
        values: 0x4 1x70
      - series: linalgd_verification_failures_total{job="linalgd", instance="a", device="cuda:0", op="solve", cause="device"}
        values: 0x5 2x69
      - series: linalgd_verification_failures_total{job="linalgd", instance="a", device="cuda:1", op="eigh", cause="device"}
        values: 0x75
      - series: linalgd_verification_failures_total{job="linalgd", instance="a", device="cuda:1", op="eigh", cause="method"}
        values: 0x4 9x70
    alert_rule_test:
      - {eval_time: 4m, alertname: LinalgdDeviceComputesWrongly}
      - eval_time: 5m
        alertname: LinalgdDeviceComputesWrongly
        exp_alerts: &blamed
          - exp_labels: {severity: critical, job: linalgd, instance: a, device: "cuda:0"}
            exp_annotations:
              summary: cuda:0 of a computed a wrong answer
              runbook_url: docs/runbook.md#linalgddevicecomputeswrongly
      - {eval_time: 50m, alertname: LinalgdDeviceComputesWrongly, exp_alerts: *blamed}
      - {eval_time: 70m, alertname: LinalgdDeviceComputesWrongly}

  - name: a method's misses alert only when they go on for an hour
    interval: 1m
    input_series:
      - series: linalgd_verification_failures_total{job="linalgd", instance="a", op="svd", cause="method"}
        values: 0+1x70 70x30
      - series: linalgd_verification_failures_total{job="linalgd", instance="a", op="solve", cause="method"}
        values: 0+500x30 15000x70
      - series: linalgd_verification_failures_total{job="linalgd", instance="a", op="eigh", cause="device"}
        values: 0+1x100
    alert_rule_test:
      - {eval_time: 55m, alertname: LinalgdAnswersRecomputed}
      - eval_time: 65m
        alertname: LinalgdAnswersRecomputed
        exp_alerts:
          - exp_labels: {severity: info, job: linalgd, op: svd}
            exp_annotations:
              summary: Answers to svd on linalgd have kept missing their check for an hour
              runbook_url: docs/runbook.md#linalgdanswersrecomputed
      - {eval_time: 90m, alertname: LinalgdAnswersRecomputed}

  - name: a quarantine is one alert, whether no scrape sees it or it lasts
    interval: 1m
    input_series:
      - series: linalgd_quarantines_total{job="linalgd", instance="a", device="cuda:0"}
        values: 0 0 1x9 2x20
      - series: linalgd_worker_state{job="linalgd", instance="a", device="cuda:0", state="quarantined"}
        values: 0x11 1x15 0x4
    alert_rule_test:
      - {eval_time: 1m, alertname: LinalgdDeviceQuarantined}
      - eval_time: 4m
        alertname: LinalgdDeviceQuarantined
        exp_alerts: &quarantined
          - exp_labels: {severity: warning, job: linalgd, instance: a, device: "cuda:0"}
            exp_annotations:
              summary: cuda:0 of a was taken out of service
              runbook_url: docs/runbook.md#linalgddevicequarantined
      - {eval_time: 10m, alertname: LinalgdDeviceQuarantined}
      - {eval_time: 13m, alertname: LinalgdDeviceQuarantined, exp_alerts: *quarantined}
      - {eval_time: 25m, alertname: LinalgdDeviceQuarantined, exp_alerts: *quarantined}
      - {eval_time: 30m, alertname: LinalgdDeviceQuarantined}

  - name: a rescue alerts
    interval: 1m
    input_series:
      - series: linalgd_cpu_rescues_total{job="linalgd", instance="a", cause="culprit"}
        values: 0x4 1x10
    alert_rule_test:
      - {eval_time: 4m, alertname: LinalgdCpuRescue}
      - eval_time: 6m
        alertname: LinalgdCpuRescue
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd, instance: a, cause: culprit}
            exp_annotations:
              summary: "a sent calls to its rescue process: culprit"
              runbook_url: docs/runbook.md#linalgdcpurescue

  - name: a standby is missed only on a serving device that should have one
    interval: 1m
    input_series:
      - {series: 'linalgd_standby_ready{job="linalgd", instance="lost", device="cuda:0"}', values: 1x4 0x30}
      - {series: 'linalgd_standby_ready{job="linalgd", instance="drained", device="cuda:0"}', values: 1x4 0x30}
      - {series: 'linalgd_worker_state{job="linalgd", instance="lost", device="cuda:0", state="ready"}', values: 1x35}
      - {series: 'linalgd_worker_state{job="linalgd", instance="no-standby", device="cuda:0", state="ready"}', values: 1x35}
      - {series: 'linalgd_worker_state{job="linalgd", instance="drained", device="cuda:0", state="ready"}', values: 1x4 0x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: LinalgdStandbyMissing}
      - eval_time: 25m
        alertname: LinalgdStandbyMissing
        exp_alerts:
          - exp_labels: {severity: info, job: linalgd, instance: lost, device: "cuda:0"}
            exp_annotations:
              summary: cuda:0 of lost has no standby
              runbook_url: docs/runbook.md#linalgdstandbymissing

  - name: a drain is given four hours
    interval: 1m
    input_series:
      - series: linalgd_worker_state{job="linalgd", instance="a", device="cuda:0", state="draining"}
        values: 1x250
    alert_rule_test:
      - {eval_time: 3h, alertname: LinalgdDeviceLeftDrained}
      - eval_time: 4h5m
        alertname: LinalgdDeviceLeftDrained
        exp_alerts:
          - exp_labels: {severity: info, job: linalgd, instance: a, device: "cuda:0", state: draining}
            exp_annotations:
              summary: cuda:0 of a has been drained for 4 hours
              runbook_url: docs/runbook.md#linalgddeviceleftdrained

  - name: the service is down once its last device is, and stays so when the replicas vanish
    interval: 1m
    input_series:
      - {series: 'linalgd_worker_state{job="linalgd", instance="a", state="ready"}', values: 0x20 stale}
      - {series: 'linalgd_worker_state{job="linalgd", instance="b", state="ready"}', values: 1x9 0x10 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: LinalgdServiceDown}
      - {eval_time: 11m, alertname: LinalgdServiceDown}
      - eval_time: 13m
        alertname: LinalgdServiceDown
        exp_alerts: &service-down
          - exp_labels: {severity: critical, job: linalgd}
            exp_annotations:
              summary: No replica of linalgd has a ready device
              runbook_url: docs/runbook.md#linalgdservicedown
      - {eval_time: 22m, alertname: LinalgdServiceDown, exp_alerts: *service-down}

  - name: a replica that is silent for five minutes, and not one that restarts
    interval: 1m
    input_series:
      - {series: 'up{job="linalgd", instance="a"}', values: 1 0x10}
      - {series: 'up{job="linalgd", instance="b"}', values: 1x5 0 0 1x3}
      - {series: 'up{job="another", instance="c"}', values: 0x11}
    alert_rule_test:
      - eval_time: 7m
        alertname: LinalgdReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd, instance: a}
            exp_annotations:
              summary: a does not answer Prometheus
              runbook_url: docs/runbook.md#linalgdreplicadown

  - name: only the server's own errors count as failing calls
    interval: 1m
    input_series:
      - {series: 'linalgd_requests_total{job="linalgd", code="OK"}', values: 0+480x60}
      - {series: 'linalgd_requests_total{job="linalgd", code="INVALID_ARGUMENT"}', values: 0+480x60}
      - {series: 'linalgd_requests_total{job="linalgd", code="INTERNAL"}', values: 0x20 20+20x39}
      - {series: 'linalgd_requests_total{job="linalgd", code="UNAVAILABLE"}', values: 0x20 20+20x39}
    alert_rule_test:
      - {eval_time: 20m, alertname: LinalgdCallsFailing}
      - eval_time: 40m
        alertname: LinalgdCallsFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: linalgd}
            exp_annotations:
              summary: 4% of the calls to linalgd fail on the server's side
              runbook_url: docs/runbook.md#linalgdcallsfailing

  - name: a slow queue, and not slow computing
    interval: 1m
    input_series:
      - {series: 'linalgd_stage_duration_seconds_bucket{job="linalgd", stage="queue", le="1"}', values: 0+100x20 2080+80x19}
      - {series: 'linalgd_stage_duration_seconds_bucket{job="linalgd", stage="queue", le="10"}', values: 0+100x40}
      - {series: 'linalgd_stage_duration_seconds_bucket{job="linalgd", stage="queue", le="+Inf"}', values: 0+100x40}
      - {series: 'linalgd_stage_duration_seconds_bucket{job="linalgd", stage="compute", le="1"}', values: 0x40}
      - {series: 'linalgd_stage_duration_seconds_bucket{job="linalgd", stage="compute", le="10"}', values: 0+100x40}
      - {series: 'linalgd_stage_duration_seconds_bucket{job="linalgd", stage="compute", le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: LinalgdQueueSlow}
      - eval_time: 40m
        alertname: LinalgdQueueSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd}
            exp_annotations:
              summary: One call in 20 to linalgd waits over a second for a worker
              runbook_url: docs/runbook.md#linalgdqueueslow

  - name: refusals for lack of room, and not for size
    interval: 1m
    input_series:
      - {series: 'linalgd_requests_total{job="linalgd"}', values: 0+100x40}
      - {series: 'linalgd_refusals_total{job="linalgd", reason="call_too_large"}', values: 0+50x40}
      - {series: 'linalgd_refusals_total{job="linalgd", reason="host_memory_busy"}', values: 0x20 10+10x19}
    alert_rule_test:
      - {eval_time: 20m, alertname: LinalgdSheddingLoad}
      - eval_time: 40m
        alertname: LinalgdSheddingLoad
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd}
            exp_annotations:
              summary: linalgd tells 10% of its calls to come back later
              runbook_url: docs/runbook.md#linalgdsheddingload

  - name: a tenants' file that stays refused, until it is mended
    interval: 1m
    input_series:
      - {series: 'linalgd_tenants_file_ok{job="linalgd", instance="a"}', values: 1x4 0x9 1x5}
      - {series: 'linalgd_tenants_file_ok{job="linalgd", instance="b"}', values: 1x6 0 1x12}
    alert_rule_test:
      - {eval_time: 6m, alertname: LinalgdTenantsFileRefused}
      - eval_time: 7m
        alertname: LinalgdTenantsFileRefused
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd, instance: a}
            exp_annotations:
              summary: a refuses its tenants' file, and could not start with it
              runbook_url: docs/runbook.md#linalgdtenantsfilerefused
      - {eval_time: 15m, alertname: LinalgdTenantsFileRefused}
