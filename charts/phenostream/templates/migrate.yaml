apiVersion: batch/v1
kind: Job
metadata:
  {{- include "phenostream.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 5
  template:
    metadata:
      labels: {{- include "phenostream.component" (list . "migrate") | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "phenostream.pod" (list . "migrate" (merge (dict "grpcPort" "" "metricsPort" "") .Values.defaults)) | nindent 6 }}
