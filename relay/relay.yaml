apiVersion: v1
kind: Namespace
metadata:
  name: zonefix
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Service
metadata:
  name: relay
  namespace: zonefix
spec:
  selector:
    app.kubernetes.io/name: zonefix-relay
  ports:
    - name: https
      port: 443
      targetPort: https
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: relay
  namespace: zonefix
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: zonefix-relay
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: relay
  namespace: zonefix
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: zonefix-relay
  template:
    metadata:
      labels:
        app.kubernetes.io/name: zonefix-relay
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      # It may run on the system pool, which is there before any other node.
      tolerations:
        - key: CriticalAddonsOnly
          operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: topology.kubernetes.io/zone
                    operator: NotIn
                    values: ["", "0", "1", "2", "3", "4"] # Nodes without a zone.
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor # A failed zone must not hold up the others.
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: zonefix-relay
      securityContext:
        runAsNonRoot: true
        runAsUser: 101
        runAsGroup: 101
        fsGroup: 101
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: nginx
          image: nginxinc/nginx-unprivileged:1.30-alpine
          args: [nginx, -c, /tmp/nginx.conf, -g, "daemon off;"]
          envFrom:
            - configMapRef:
                name: relay-upstream
          env:
            - name: NGINX_ENVSUBST_OUTPUT_DIR
              value: /tmp
            - name: NGINX_ENTRYPOINT_LOCAL_RESOLVERS # Sets NGINX_LOCAL_RESOLVERS to the pod's DNS servers.
              value: "true"
          ports:
            - name: https
              containerPort: 8443
          readinessProbe:
            httpGet:
              scheme: HTTPS
              port: https
              path: /ready
            periodSeconds: 5
          lifecycle:
            preStop:
              sleep:
                seconds: 10 # Calls keep coming until the Service has dropped this pod.
          resources:
            requests:
              cpu: 20m
              memory: 32Mi
            limits:
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: template
              mountPath: /etc/nginx/templates
              readOnly: true
            - name: tls
              mountPath: /etc/relay/tls
              readOnly: true
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: template
          configMap:
            name: relay-nginx
        - name: tls
          secret:
            secretName: relay-tls
            defaultMode: 288 # 0440
        - name: tmp
          emptyDir:
            medium: Memory # Large reviews are buffered here, and pods may hold secrets.
            sizeLimit: 64Mi
