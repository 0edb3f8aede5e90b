# Envoy on 127.0.0.1:8080 asks weirgate (8081) about each request before it passes it to the API (3000).
# Try it: envoy -c examples/envoy/envoy.yaml
static_resources:
  listeners:
    - address: { socket_address: { address: 127.0.0.1, port_value: 8080 } }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: api
                # Appends the peer to X-Forwarded-For. Without it, each client chooses its own address.
                use_remote_address: true
                upgrade_configs: [{ upgrade_type: websocket }]
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ['*']
                      routes: [{ match: { prefix: / }, route: { cluster: api } }]
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      '@type': type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      status_on_error: { code: ServiceUnavailable }
                      # A rule may read any header, so all are sent but those that would steer the check itself.
                      allowed_headers:
                        patterns: [{ safe_regex: { regex: '.*' } }]
                      disallowed_headers:
                        patterns: [{ exact: connection }, { exact: upgrade }, { exact: expect }, { prefix: x-envoy- }]
                      http_service:
                        # Keep the timeout above the longest `wait` of your rules.
                        server_uri: { uri: 'http://127.0.0.1:8081', cluster: weirgate, timeout: 5s }
                        path_prefix: /envoy
                        # authorization_request: { headers_to_add: [{ key: X-Weirgate-Token, value: CHECK_TOKEN_HERE }] }
                        authorization_response:
                          allowed_client_headers_on_success:
                            patterns:
                              - prefix: ratelimit
                              - prefix: x-ratelimit-
                              - exact: access-control-expose-headers
                  - name: envoy.filters.http.router
                    typed_config:
                      '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: weirgate
      load_assignment:
        cluster_name: weirgate
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8081 } } }
      # Below weirgate's idleTimeout, so that no check is sent on a connection that is being closed.
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          common_http_protocol_options: { idle_timeout: 600s }
          explicit_http_config: { http_protocol_options: {} }
    - name: api
      load_assignment:
        cluster_name: api
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 3000 } } }
