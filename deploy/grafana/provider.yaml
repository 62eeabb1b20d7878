apiVersion: 1
providers:
  - {name: Phenostream, folder: Phenostream, options: {path: /etc/grafana/dashboards}}
