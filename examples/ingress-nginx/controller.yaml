# Settings for the controller's own ConfigMap. If it has snippets already, add these lines to them. Otherwise:
# kubectl -n ingress-nginx patch configmap ingress-nginx-controller --patch-file controller.yaml
data:
  # Behind a load balancer, name it here. Never leave the range out: the default believes every client.
  # enable-real-ip: 'true'
  # proxy-real-ip-cidr: BALANCER_RANGE_HERE

  location-snippet: |
    auth_request_set $weirgate_status $upstream_http_x_weirgate_status;
    auth_request_set $weirgate_body $upstream_http_x_weirgate_body;
    auth_request_set $weirgate_retry_after $upstream_http_retry_after;
    auth_request_set $weirgate_quota $upstream_http_ratelimit;
    auth_request_set $weirgate_policy $upstream_http_ratelimit_policy;
    auth_request_set $weirgate_exposed $upstream_http_access_control_expose_headers;
    auth_request_set $weirgate_challenge $upstream_http_www_authenticate;
    error_page 403 = @weirgate_refusal;
    add_header RateLimit $weirgate_quota always;
    add_header RateLimit-Policy $weirgate_policy always;
    add_header Access-Control-Expose-Headers $weirgate_exposed always;

  server-snippet: |
    # A tunnel for h2c would carry requests past the rules.
    if ($http_upgrade ~* h2c) { set $http_upgrade ""; }

    # auth_request understands no refusal but 401 and 403, so weirgate answers 403 and gives the true answer in headers.
    location @weirgate_refusal {
      types {}
      default_type application/problem+json;
      add_header Retry-After $weirgate_retry_after always;
      add_header RateLimit $weirgate_quota always;
      add_header RateLimit-Policy $weirgate_policy always;
      add_header Access-Control-Expose-Headers $weirgate_exposed always;
      add_header WWW-Authenticate $weirgate_challenge always;
      add_header Cache-Control no-store always;
      if ($weirgate_status = 429) { return 429 $weirgate_body; }
      if ($weirgate_status = 400) { return 400 $weirgate_body; }
      if ($weirgate_status = 401) { return 401 $weirgate_body; }
      if ($weirgate_status = 403) { return 403 $weirgate_body; }
      if ($weirgate_status = 503) { return 503 $weirgate_body; }
      return 403;
    }
