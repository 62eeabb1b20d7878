{{- range $name, $service := include "phenostream.services" . | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "phenostream.metadata" (list $ $name) | nindent 2 }}
spec:
  {{- if not $service.scaled }}
  replicas: {{ $service.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "phenostream.component" (list $ $name) | nindent 6 }}
  template:
    metadata:
      labels: {{- include "phenostream.component" (list $ $name) | nindent 8 }}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "phenostream.component" (list $ $name) | nindent 14 }}
      {{- include "phenostream.pod" (list $ $name $service) | nindent 6 }}
          ports:
            - {name: grpc, containerPort: {{ $service.grpcPort }}}
            - {name: metrics, containerPort: {{ $service.metricsPort }}}
            {{- if eq $name "gateway" }}
            - {name: http, containerPort: {{ $.Values.httpPort }}}
          # Calls still come until every proxy has heard that this pod is going.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
            {{- end }}
          startupProbe: {grpc: {port: {{ $service.grpcPort }}}, periodSeconds: 3, timeoutSeconds: 3, failureThreshold: 200}
          readinessProbe: {grpc: {port: {{ $service.grpcPort }}}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {grpc: {port: {{ $service.grpcPort }}}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
{{- end }}
