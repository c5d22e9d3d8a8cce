# A ZRS disk that exists before its pod, and a pod that wants zone 2. docs/deploy.md says what to look for.
# Replace eastus2 with your region. Deleting these objects deletes the disk.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: zonefix-smoke-test
provisioner: disk.csi.azure.com
parameters:
  skuName: StandardSSD_ZRS
reclaimPolicy: Delete
volumeBindingMode: Immediate
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: zonefix-smoke-test
spec:
  storageClassName: zonefix-smoke-test
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: zonefix-smoke-test
spec:
  nodeSelector:
    kubernetes.io/os: linux
    topology.kubernetes.io/zone: eastus2-2
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 65534
    fsGroup: 65534
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: write
      image: busybox:1.37
      command: [sh, -c, "date > /data/written && exec sleep 86400"]
      resources:
        requests:
          cpu: 10m
          memory: 16Mi
        limits:
          memory: 16Mi
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
      volumeMounts:
        - name: data
          mountPath: /data
  volumes:
    - name: data
      persistentVolumeClaim:
        claimName: zonefix-smoke-test
