# weirgate for the nginx, Caddy, Traefik and Envoy examples: weirgate serve examples/forward-auth.yaml
check:
  listen: 127.0.0.1:8081

rules:
  - name: resource
    match: { path: /api/resource }
    key: query:user_id
    limit: 5/1m

  - name: address
    limit: 100/1m
