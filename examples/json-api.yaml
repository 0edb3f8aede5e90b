# weirgate for the Flask and Java examples: weirgate serve examples/json-api.yaml
check:
  listen: 127.0.0.1:8081
  # No proxy asks this server, so its rules may include concurrency limits.
  forwardAuth: false

rules:
  - name: resource
    key: query:user_id
    limit: 5/1m

  - name: tokens
    key: query:user_id
    limits:
      budget: 10000/day
      running: { algorithm: concurrency, max: 2, lease: 2m }
