{{- $kafka := .Values.kafka }}
{{- $authority := and (contains "SSL" $kafka.protocol) (or $kafka.caSecret .Values.authorities.secret) }}
{{- $signsIn := hasPrefix "SASL" $kafka.protocol }}
{{- range $name, $service := include "phenostream.services" . | fromYaml }}
{{- if $service.scaled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "phenostream.metadata" (list $ $name) | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ include "phenostream.name" $ }}-{{ $name }}}
  minReplicaCount: {{ $service.autoscaling.min }}
  maxReplicaCount: {{ $service.autoscaling.max }}
  pollingInterval: 5
  cooldownPeriod: 600
  triggers:
    {{- range $lane := list "bulk" "urgent" }}
    - type: kafka
      metadata:
        bootstrapServers: {{ quote $kafka.servers }}
        topic: {{ $kafka.prefix }}.{{ $name }}.{{ $lane }}
        consumerGroup: {{ $kafka.prefix }}.{{ $name }}.{{ $lane }}
        lagThreshold: {{ quote $service.autoscaling.lag }}
        offsetResetPolicy: earliest
        tls: {{ contains "SSL" $kafka.protocol | ternary "enable" "disable" }}
        sasl: {{ $signsIn | ternary (get (dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512") $kafka.mechanism) "none" }}
      {{- if or $signsIn $authority }}
      authenticationRef: {name: {{ include "phenostream.name" $ }}-{{ $name }}}
      {{- end }}
    {{- end }}
{{- if or $signsIn $authority }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {{- include "phenostream.metadata" (list $ $name) | nindent 2 }}
spec:
  secretTargetRef:
    {{- with $authority }}
    - {parameter: ca, name: {{ quote . }}, key: ca.crt}
    {{- end }}
    {{- if $signsIn }}
    - {parameter: password, name: {{ quote $kafka.secret }}, key: password}
  env:
    - {parameter: username, name: PHENOSTREAM_KAFKA_USERNAME}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
