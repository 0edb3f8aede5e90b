http:
  routers:
    api:
      rule: PathPrefix(`/`)
      middlewares: [weirgate]
      service: api

  middlewares:
    weirgate:
      forwardAuth:
        address: http://127.0.0.1:8081/traefik
        # Traefik then writes the X-Forwarded headers itself, whatever the client sent.
        trustForwardHeader: false

  services:
    api:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
