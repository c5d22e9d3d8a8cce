# A class for data that must outlive a zone. Its disks attach in any zone of the region.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: premium-zrs
provisioner: disk.csi.azure.com
parameters:
  skuName: Premium_ZRS # StandardSSD_ZRS is cheaper. Premium v2 and Ultra have no ZRS form.
reclaimPolicy: Retain # Deleting a claim leaves the disk, and its bill.
allowVolumeExpansion: true
volumeBindingMode: WaitForFirstConsumer
