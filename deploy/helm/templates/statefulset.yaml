apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
spec:
  serviceName: {{ .Release.Name | quote }}
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: snodo-bot
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: snodo-bot
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
      annotations:
        checksum/settings: {{ toYaml .Values.settings | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      # Kubernetes unmasks /proc only for a pod in a user namespace of its own.
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: snodo-bot
          image: {{ required "set image to the name and tag of a snodo-bot image" .Values.image | quote }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            # The full sandbox tier makes namespaces and mounts, a new /proc among them.
            seccompProfile: { type: Unconfined }
            appArmorProfile: { type: Unconfined }
            procMount: Unmasked
          env:
            - { name: SNODO_DATA_DIR, value: /data/snodo-bot }
            - { name: SNODO_CONFIG, value: /etc/snodo-bot/snodo-bot.yml }
            {{- if gt (int .Values.replicas) 1 }}
            # Without this key no pod starts, where each would otherwise make a database of its own.
            - name: SNODO_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: {{ required "several replicas need a secret that holds SNODO_DATABASE_URL and SNODO_SECRET_KEY" .Values.secret | quote }}
                  key: SNODO_DATABASE_URL
            {{- end }}
          {{- with .Values.secret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: settings, mountPath: /etc/snodo-bot }
      volumes:
        - name: settings
          configMap: { name: {{ .Release.Name | quote }} }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.storage.size | quote }} }
