apiVersion: 1
providers:
  - name: Kernelfeed
    type: file
    options: {path: /etc/grafana/dashboards}
