# /etc/weirgate/weirgate.yaml, for weirgate.service.
gateway:
  listen: 0.0.0.0:8080
  upstream: http://127.0.0.1:3000
admin:
  listen: 127.0.0.1:8082
  token: ${WEIRGATE_TOKEN}
stateFile: /var/lib/weirgate/weirgate.state

rules:
  - name: address
    limit: 100/1m
