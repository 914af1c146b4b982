apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
data:
  snodo-bot.yml: {{ toYaml .Values.settings | quote }}
