apiVersion: apps/v1
kind: Deployment
metadata:
  name: confighash
  namespace: confighash-system
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: confighash
      app.kubernetes.io/instance: confighash
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: confighash
        app.kubernetes.io/name: confighash
    spec:
      serviceAccountName: confighash
      automountServiceAccountToken: true
      # A link to its own Service would set CONFIGHASH_PORT, which is a flag's variable.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: confighash
              app.kubernetes.io/instance: confighash
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: confighash
              app.kubernetes.io/instance: confighash
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: confighash
          image: confighash
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --namespace=$(POD_NAMESPACE)
            - --adopt=record
            - --annotation=confighash.dev/config-hash
            - --api-port=8443
            - --flap-limit=5/10m
            - --host=0.0.0.0
            - --key-secret=confighash-key
            - --lease-duration=15s
            - --log-level=info
            - --max-concurrent-rollouts=0
            - --metrics-port=8080
            - --opt-in=all
            - --port=10250
            - --rollout-timeout=10m
            - --settle=5s
            - --shutdown-delay=5s
            - --tls-cert-file=/etc/confighash/tls/tls.crt
            - --tls-key-file=/etc/confighash/tls/tls.key
            - --watch-timeout=1m
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: webhook
              containerPort: 10250
            - name: api
              containerPort: 8443
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: tls
              mountPath: /etc/confighash/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: confighash-tls
---
apiVersion: v1
kind: Service
metadata:
  name: confighash
  namespace: confighash-system
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
spec:
  selector:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
  ports:
    - name: webhook
      port: 9443
      targetPort: webhook
    - name: api
      port: 8443
      targetPort: api
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: confighash
  namespace: confighash-system
  labels:
    app.kubernetes.io/name: confighash
    app.kubernetes.io/instance: confighash
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: confighash
      app.kubernetes.io/instance: confighash
