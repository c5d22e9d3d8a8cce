# A long-lived authority signs the relay's certificate, so that a renewal doesn't change the webhooks' caBundle.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
  namespace: zonefix
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: relay-ca
  namespace: zonefix
spec:
  isCA: true
  commonName: zonefix relay authority
  secretName: relay-ca
  duration: 87600h # Ten years.
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
  issuerRef:
    name: self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: relay-ca
  namespace: zonefix
spec:
  ca:
    secretName: relay-ca
---
# `zonefix webhook-config --service` expects this to have the Service's namespace and name.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: relay
  namespace: zonefix
spec:
  secretName: relay-tls
  dnsNames: [relay.zonefix.svc]
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    name: relay-ca
