# The image's own config. To use another, mount its folder on /etc/weirgate.
gateway:
  listen: 0.0.0.0:8080
  upstream: ${UPSTREAM}
admin:
  listen: 0.0.0.0:8082
  token: ${WEIRGATE_TOKEN}
stateFile: /var/lib/weirgate/weirgate.state

rules:
  - name: address
    limit: 100/1m
