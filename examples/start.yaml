# The config of `npm start`. Change a rule while it runs, and the change applies at once.
redis: ${REDIS_URL:-}
# Each run begins afresh.
stateFile: false

gateway:
  listen: 127.0.0.1:${PORT:-8080}
  upstream: ${EXAMPLE_API_URL:-http://127.0.0.1:3000}

# Port 0 takes any free port, so that several copies can run side by side.
admin:
  listen: 127.0.0.1:0

rules:
  - name: resource
    match: { path: /api/resource }
    key: query:user_id
    limit: 5/1m
