http:
  routers:
    api:
      rule: PathPrefix(`/`)
      service: api
      middlewares:
        - forget-forwarded
        # - add-token
        - weirgate
        # - remove-token

  middlewares:
    # A balancer passes on the headers that its client made up. Once they are gone, Traefik fills them in truly.
    forget-forwarded:
      headers:
        customRequestHeaders: { X-Forwarded-Uri: '', X-Forwarded-Method: '', X-Forwarded-Host: '' }

    weirgate:
      forwardAuth:
        address: http://127.0.0.1:8081/traefik
        # Set this to true behind a load balancer.
        trustForwardHeader: false

    # add-token: { headers: { customRequestHeaders: { X-Weirgate-Token: CHECK_TOKEN_HERE } } }
    # remove-token: { headers: { customRequestHeaders: { X-Weirgate-Token: '' } } }

  services:
    api:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
