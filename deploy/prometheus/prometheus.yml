global:
  scrape_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: phenostream
    static_configs:
      - {targets: ["gateway:10051"], labels: {component: gateway}}
      - {targets: ["tiling:10052"], labels: {component: tiling}}
      - {targets: ["detection:10053"], labels: {component: detection}}
      - {targets: ["novelty:10054"], labels: {component: novelty}}
      - {targets: ["collector:10055"], labels: {component: collector}}
      - {targets: ["classification:10056"], labels: {component: classification}}
      - {targets: ["anomaly:10057"], labels: {component: anomaly}}
