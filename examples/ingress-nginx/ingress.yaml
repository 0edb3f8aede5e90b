# ingress-nginx asks weirgate (examples/kubernetes) about each request before it passes it to the Service `api`.
# Apply controller.yaml too, or clients get 403 for every refusal.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: api
  namespace: default
  annotations:
    nginx.ingress.kubernetes.io/auth-url: http://weirgate.default.svc.cluster.local:8081/ingress-nginx
    nginx.ingress.kubernetes.io/auth-proxy-set-headers: default/weirgate-check-headers
    # A refusal's body comes in a header.
    nginx.ingress.kubernetes.io/proxy-buffer-size: 8k
spec:
  ingressClassName: nginx
  rules:
    - host: api.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: { service: { name: api, port: { number: 3000 } } }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: weirgate-check-headers
  namespace: default
data:
  # The host by which nginx chose the Ingress. A client that asks for a whole URL can send any other as its Host.
  X-Forwarded-Host: $host
  X-Weirgate-Token: CHECK_TOKEN_HERE
