# Build it in a copy of this folder, beside the file that `npm pack` makes: docker build -t weirgate:0.1.0 .
FROM node:22-slim

COPY weirgate-*.tgz /opt/weirgate/weirgate.tgz
RUN --mount=type=cache,target=/root/.npm \
  npm install --prefix /opt/weirgate --ignore-scripts --no-audit --no-fund /opt/weirgate/weirgate.tgz \
  && mkdir -p /var/lib/weirgate \
  && chown 1000:1000 /var/lib/weirgate
ENV PATH=/opt/weirgate/node_modules/.bin:$PATH

COPY weirgate.yaml /etc/weirgate/weirgate.yaml
# Every command looks for weirgate.yaml here.
WORKDIR /etc/weirgate

# By number, so that Kubernetes can tell that it is not root.
USER 1000:1000
VOLUME /var/lib/weirgate
EXPOSE 8080 8082
HEALTHCHECK CMD ["node", "-e", "fetch('http://127.0.0.1:8082/healthz').then(({ ok }) => process.exit(ok ? 0 : 1))"]

# With no shell or npx in between, the server itself gets SIGTERM.
ENTRYPOINT ["weirgate"]
CMD ["serve"]
