{{/* Each takes (list $ name service). */}}
{{- define "phenostream.env" -}}
{{- $root := index . 0 }}{{ $name := index . 1 }}{{ $service := index . 2 }}
{{- with $root.Values }}
{{- $plain := dict "HOME" "/tmp/phenostream" "HOST" .listenHost "HTTP_PORT" .httpPort
  "GRPC_PORT" $service.grpcPort "METRICS_PORT" $service.metricsPort
  "S3_URL" .s3.url "S3_BUCKET" .s3.bucket "S3_REGION" .s3.region
  "KAFKA_SERVERS" .kafka.servers "KAFKA_PREFIX" .kafka.prefix "KAFKA_PARTITIONS" .kafka.partitions "KAFKA_PROTOCOL" .kafka.protocol }}
{{- $secret := dict "S3_ACCESS_KEY" (list .s3.secret "access-key") "S3_SECRET_KEY" (list .s3.secret "secret-key")
  "SERVICE_TOKEN" (list .serviceToken.secret "token") }}
{{- if eq $name "gateway" }}
{{- range $peer := list "tiling" "detection" "classification" "anomaly" "novelty" }}
{{- $address := printf "http://%s-%s:%d" (include "phenostream.name" $root) $peer (int (get $root.Values.services $peer).grpcPort) }}
{{- $_ := set $plain (printf "%s_ADDRESS" (upper $peer)) $address }}
{{- end }}
{{- end }}
{{- if hasPrefix "SASL" .kafka.protocol }}
{{- $_ := merge $plain (dict "KAFKA_MECHANISM" .kafka.mechanism "KAFKA_USERNAME" .kafka.username) }}
{{- $_ := set $secret "KAFKA_PASSWORD" (list .kafka.secret "password") }}
{{- end }}
{{- if .kafka.caSecret }}{{ $_ := set $plain "KAFKA_CA_FILE" "/etc/phenostream/kafka/ca.crt" }}{{ end }}
{{- if .authorities.secret }}{{ $_ := set $plain "CA_FILE" "/etc/phenostream/authorities/ca.crt" }}{{ end }}
{{- if $service.gpu }}{{ $_ := merge $plain (dict "DEVICE" "cuda" "BACKEND" "torch") }}{{ end }}
{{- if has $name (list "gateway" "collector" "migrate") }}{{ $_ := set $secret "DATABASE_URL" (list .database.secret "url") }}{{ end }}
{{- if and (eq $name "collector") .clinical.secret }}{{ $_ := set $secret "DESTINATIONS" (list .clinical.secret "destinations") }}{{ end }}
{{- range $key, $value := mergeOverwrite $plain .settings $service.settings }}
{{- if $value }}
- name: PHENOSTREAM_{{ $key }}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}
{{- end }}
{{- range $key, $from := $secret }}
- name: PHENOSTREAM_{{ $key }}
  valueFrom:
    secretKeyRef: {name: {{ index $from 0 | quote }}, key: {{ index $from 1 }}}
{{- end }}
{{- with .tracing.endpoint }}
- name: OTEL_EXPORTER_OTLP_ENDPOINT
  value: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}

{{/* A pod's spec. It ends inside its one container, so that the caller can add to that. */}}
{{- define "phenostream.pod" -}}
{{- $root := index . 0 }}{{ $name := index . 1 }}{{ $service := index . 2 }}{{ $values := $root.Values }}
{{- $authorities := dict "kafka" $values.kafka.caSecret "authorities" $values.authorities.secret }}
{{- $gpu := ternary $values.gpu (dict "nodeSelector" dict "tolerations" list) $service.gpu -}}
automountServiceAccountToken: false
enableServiceLinks: false
terminationGracePeriodSeconds: {{ $service.graceSeconds }}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ merge dict $service.nodeSelector $gpu.nodeSelector | toJson }}
tolerations: {{ concat $service.tolerations $gpu.tolerations | default list | toJson }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
volumes:
  - name: scratch
    emptyDir: {sizeLimit: {{ $service.scratch }}}
  # The worker processes' semaphores.
  - name: shared-memory
    emptyDir: {medium: Memory, sizeLimit: 256Mi}
  {{- range $volume, $secret := $authorities }}{{ if $secret }}
  - name: {{ $volume }}
    secret: {secretName: {{ quote $secret }}, items: [{key: ca.crt, path: ca.crt}]}
  {{- end }}{{ end }}
containers:
  - name: {{ $name }}
    image: "{{ $values.image.repository }}:{{ $values.image.tag | default $root.Chart.AppVersion }}{{ if $service.gpu }}-gpu{{ end }}"
    imagePullPolicy: {{ $values.image.pullPolicy }}
    command: [phenostream-serve, {{ $name }}]
    env: {{- include "phenostream.env" . | nindent 6 }}
    resources: {{ mergeOverwrite (deepCopy $service.resources) (ternary (dict "limits" (dict "nvidia.com/gpu" 1)) dict $service.gpu) | toJson }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    volumeMounts:
      - {name: scratch, mountPath: /tmp}
      - {name: shared-memory, mountPath: /dev/shm}
      {{- range $volume, $secret := $authorities }}{{ if $secret }}
      - {name: {{ $volume }}, mountPath: /etc/phenostream/{{ $volume }}, readOnly: true}
      {{- end }}{{ end }}
{{- end }}
