# linalgd on the CPU, with Prometheus and Grafana, for one machine:
#
#   docker compose -f deploy/compose/compose.yaml up --build
#
# Add -f deploy/compose/compose.gpu.yaml to use the GPUs. Nothing here asks for a
# password, so the ports are published on loopback only.
name: linalgd

services:
  linalgd:
    image: linalgd:0.1.0
    build: ../..
    environment:
      LINALGD_DEVICES: cpu
      # Set it to true, and `linalgctl fault` gives the dashboard something to show.
      LINALGD_ALLOW_FAULT_INJECTION: ${LINALGD_ALLOW_FAULT_INJECTION:-false}
    ports:
      - 127.0.0.1:50051:50051
    # The server takes half of this for tensors.
    mem_limit: 8g
    # Longer than --drain-timeout.
    stop_grace_period: 30s
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../helm/linalgd/files/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/linalgd.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/linalgd.yml:ro
      - ../helm/linalgd/files/dashboard.json:/etc/grafana/dashboards/linalgd.json:ro
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  prometheus:
