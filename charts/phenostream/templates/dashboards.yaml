{{- if .Values.monitoring.dashboards }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "phenostream.metadata" (list . "dashboards") | nindent 2 }}
    grafana_dashboard: "1"
data:
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  phenostream-{{ base $path }}: {{ $.Files.Get $path | quote }}
  {{- end }}
{{- end }}
