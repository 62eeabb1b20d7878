{{- define "phenostream.name" -}}
{{ ternary .Release.Name (printf "%s-phenostream" .Release.Name) (contains "phenostream" .Release.Name) | trunc 45 | trimSuffix "-" }}
{{- end }}

{{- define "phenostream.selector" -}}
app.kubernetes.io/name: phenostream
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "phenostream.labels" -}}
{{ include "phenostream.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Each service with the defaults filled in, as YAML. */}}
{{- define "phenostream.services" -}}
{{- $all := dict }}
{{- range $name, $own := .Values.services }}
{{- $service := mergeOverwrite (deepCopy $.Values.defaults) (deepCopy $own) }}
{{- $isStage := not (has $name (list "gateway" "collector")) }}
{{- $_ := set $service "scaled" (and $isStage $service.autoscaling.enabled) }}
{{- if and $service.scaled (eq $name "classification") (eq (int $service.autoscaling.min) 0) }}
{{- fail (printf "services.%s.autoscaling.min must be at least 1: clinical calls come by gRPC, which wakes no replica" $name) }}
{{- end }}
{{- $_ := set $all $name $service }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{/* Takes (list $ name). */}}
{{- define "phenostream.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "phenostream.name" $root }}-{{ index . 1 }}
labels:
  {{- include "phenostream.labels" $root | nindent 2 }}
  app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "phenostream.component" -}}
{{ include "phenostream.selector" (index . 0) }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}
