{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- range $name, $service := .Values.services }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "phenostream.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "phenostream.component" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: metrics}]
      from: {{ toJson $policy.metricsFrom }}
    {{- if eq $name "gateway" }}
    - ports: [{port: grpc}, {port: http}]
      from: {{ toJson $policy.gatewayFrom }}
    {{- else if ne $name "collector" }}
    - ports: [{port: grpc}]
      from:
        - podSelector:
            matchLabels: {{- include "phenostream.component" (list $ "gateway") | nindent 14 }}
    {{- end }}
  {{- with $policy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - podSelector:
            matchLabels: {{- include "phenostream.selector" $ | nindent 14 }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
