http:
  routers:
    api:
      rule: PathPrefix(`/`)
      service: api
      middlewares:
        # - add-token
        - weirgate
        # - remove-token

  middlewares:
    weirgate:
      forwardAuth:
        address: http://127.0.0.1:8081/traefik
        # Traefik then writes the X-Forwarded headers itself, whatever the client sent.
        trustForwardHeader: false

    # add-token: { headers: { customRequestHeaders: { X-Weirgate-Token: CHECK_TOKEN_HERE } } }
    # remove-token: { headers: { customRequestHeaders: { X-Weirgate-Token: '' } } }

  services:
    api:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
