{{- if .Values.monitoring.rules }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "phenostream.name" . }}
  labels: {{ merge (include "phenostream.labels" . | fromYaml) .Values.monitoring.labels | toJson }}
spec: {{- .Files.Get "files/rules.yml" | nindent 2 }}
{{- end }}
