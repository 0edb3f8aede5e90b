import { LOGIN_RULES, SCANNER_RULES } from './ready-made-rules.ts';

/** Indented for the list of rules. Taking one `# ` off each line switches them on. */
const commented = (rules: string): string => rules.replace(/^/gm, '  # ');

/** What `weirgate init` writes, below the line that points editors to the schema. */
export const STARTER = `# Check this file with \`weirgate validate\`, and run it with \`weirgate serve\`.
# Changes to the rules apply as soon as you save. \${NAME} and \${NAME:-default} read the environment.

# Counters and bans are kept in memory, and saved in a .state file beside this one. With Redis, several servers share them.
# redis: redis://127.0.0.1:6379
# workers: auto

# A reverse proxy in front of your API. To serve other machines, listen on 0.0.0.0:8080.
gateway:
  listen: 127.0.0.1:8080
  upstream: http://127.0.0.1:3000
  # tls: { cert: fullchain.pem, key: privkey.pem }

# Or keep your own proxy, and let it ask /nginx, /caddy or /traefik. Your code can POST to /v1/take.
# check:
#   listen: 127.0.0.1:8081

# The dashboard, the admin API, /metrics and /healthz. Without a token, one is made and printed at each start.
admin:
  listen: 127.0.0.1:8082
  token: \${WEIRGATE_TOKEN:-}

# Behind a load balancer, name it, or all of its clients count as one.
# trustedProxies: [10.0.0.0/8]

# Addresses that are never limited, and addresses that are always refused.
# allow: [192.0.2.10]
# deny: [203.0.113.0/24]

# Finds how many requests your API can take at once, and answers the rest with a quick 503.
# overload: true

# Every rule that matches a request applies. If one refuses it, none is charged.
rules:
  # Each address may send 100 requests in any minute.
  - name: address
    limit: 100/1m

  # Each user may call this path 5 times a minute. Other keys: network, bearer, header:NAME, cookie:NAME, global.
  - name: resource
    match: { path: /api/resource }
    key: query:user_id
    limit: 5/1m

${commented(SCANNER_RULES)}

${commented(LOGIN_RULES)}

  # At most 20 reports run at once. In shadow mode a rule only reports what it would refuse.
  # - name: database
  #   match: { path: /reports/* }
  #   key: global
  #   limit: { algorithm: concurrency, max: 20 }
  #   mode: shadow
`;
