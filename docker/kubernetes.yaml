# One standalone server. A lake has one owner, so do not raise the replicas.
#
# It needs the image, your bucket below, and two secrets. docs/reference/security.md makes the key, and a
# token for the superuser ops.
#   kubectl create secret generic lakebed-tokens --from-file=secret.key
#   kubectl create secret generic lakebed-lake --from-env-file=aws.env
apiVersion: v1
kind: Service
metadata:
  name: lakebed
spec:
  selector: {app.kubernetes.io/name: lakebed}
  ports:
    - {name: pulsar, port: 6650}
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lakebed
spec:
  serviceName: lakebed
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: lakebed}
  template:
    metadata:
      labels: {app.kubernetes.io/name: lakebed}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: lakebed
          image: lakebed
          imagePullPolicy: IfNotPresent
          args: ["serve", "--listen", "0.0.0.0:6650", "--http", "0.0.0.0:8080"]
          env:
            - {name: LAKEBED_LAKE, value: "s3://your-bucket/lakebed"}
            - {name: LAKEBED_MEMORY, value: 1G}
            - {name: LAKEBED_LOG_FORMAT, value: json}
            - {name: LAKEBED_TOKEN_SECRET_KEY, value: /etc/lakebed/secret.key}
            - {name: LAKEBED_SUPERUSER_ROLE, value: ops}
          envFrom:
            - secretRef: {name: lakebed-lake}
          ports:
            - {name: pulsar, containerPort: 6650}
            - {name: http, containerPort: 8080}
          # No liveness probe: a start waits for its lake, and a restart frees no disk.
          readinessProbe:
            httpGet: {path: /ready, port: http}
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: warm, mountPath: /var/lib/lakebed}
            - {name: tokens, mountPath: /etc/lakebed, readOnly: true}
            - {name: spills, mountPath: /tmp}
      volumes:
        - {name: tokens, secret: {secretName: lakebed-tokens}}
        - {name: spills, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: warm}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
