{{- if .Values.ingress.enabled }}
{{- $ingress := .Values.ingress }}
{{- range $port, $host := dict "http" $ingress.host "grpc" $ingress.grpcHost }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "phenostream.metadata" (list $ $port) | nindent 2 }}
  annotations: {{ merge dict (ternary $ingress.grpcAnnotations dict (eq $port "grpc")) $ingress.annotations | toJson }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote $ingress.tlsSecret }}}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "phenostream.name" $ }}-gateway, port: {name: {{ $port }}}}
{{- end }}
{{- end }}
