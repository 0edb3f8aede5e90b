# Traefik on 127.0.0.1:8080 asks weirgate (8081) about each request before it passes it to the API (3000).
# Try it: cd examples/traefik && traefik --configFile traefik.yaml
global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  web:
    address: 127.0.0.1:8080
    # Behind a load balancer, name it here and in weirgate's trustedProxies.
    # forwardedHeaders: { trustedIPs: [BALANCER_RANGE_HERE] }

providers:
  file:
    filename: routes.yaml
