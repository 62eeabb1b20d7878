{{- range $name, $service := .Values.services }}
---
apiVersion: v1
kind: Service
metadata: {{- include "phenostream.metadata" (list $ $name) | nindent 2 }}
spec:
  selector: {{- include "phenostream.component" (list $ $name) | nindent 4 }}
  ports:
    - {name: grpc, port: {{ $service.grpcPort }}, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: metrics, port: {{ $service.metricsPort }}, targetPort: metrics}
    {{- if eq $name "gateway" }}
    - {name: http, port: {{ $.Values.httpPort }}, targetPort: http}
    {{- end }}
{{- end }}
