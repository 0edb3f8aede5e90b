// The nginx directives that ingress-nginx's template (rootfs/etc/nginx/template/nginx.tmpl) makes of an Ingress with
// `auth-url`, as far as they bear on the check. Its Lua balancer is left out.
import { parse, parseAllDocuments } from 'yaml';

/** The body of an `http` block. The Ingress's host is the default server, and its Services are on loopback. */
export function ingressDirectives(files: Record<string, string>, port: number) {
  const [ingress, ...configMaps] = parseAllDocuments(files['ingress.yaml']).map((document) => document.toJS());
  const settings = parse(files['controller.yaml']).data;
  const annotation = (name: string) => ingress.metadata.annotations[`nginx.ingress.kubernetes.io/${name}`];
  const authUrl = new URL(annotation('auth-url'));
  const { data: checkHeaders } = configMaps.find(
    ({ metadata }) => `${metadata.namespace}/${metadata.name}` === annotation('auth-proxy-set-headers'),
  );
  const realIp = `real_ip_header X-Forwarded-For; real_ip_recursive on;
    set_real_ip_from ${settings['proxy-real-ip-cidr'] ?? '0.0.0.0/0'};`;
  return `
    ${settings['enable-real-ip'] === 'true' ? realIp : ''}
    uninitialized_variable_warn off;
    map $http_upgrade $connection_upgrade { default upgrade; '' ''; }
    server {
      listen 127.0.0.1:${port};
      location = /_external-auth {
        internal;
        proxy_pass_request_body off;
        proxy_set_header Content-Length "";
        proxy_set_header X-Forwarded-Proto "";
        proxy_set_header Host ${authUrl.hostname};
        proxy_set_header X-Original-URL $scheme://$http_host$request_uri;
        proxy_set_header X-Original-Method $request_method;
        proxy_set_header X-Sent-From "nginx-ingress-controller";
        proxy_set_header X-Real-IP $remote_addr;
        proxy_set_header X-Forwarded-For $remote_addr;
        proxy_set_header X-Auth-Request-Redirect $request_uri;
        proxy_buffering off;
        proxy_buffer_size ${annotation('proxy-buffer-size')};
        proxy_buffers 4 ${annotation('proxy-buffer-size')};
        ${Object.entries<string>(checkHeaders)
          .map(([name, value]) => `proxy_set_header '${name}' '${value}';`)
          .join('\n')}
        proxy_http_version 1.1;
        set $target http://127.0.0.1:${authUrl.port}${authUrl.pathname};
        proxy_pass $target;
      }
      location / {
        auth_request /_external-auth;
        auth_request_set $auth_cookie $upstream_http_set_cookie;
        add_header Set-Cookie $auth_cookie;
        proxy_set_header Host $http_host;
        proxy_set_header Upgrade $http_upgrade;
        proxy_set_header Connection $connection_upgrade;
        proxy_set_header X-Real-IP $remote_addr;
        proxy_set_header X-Forwarded-For $remote_addr;
        proxy_set_header X-Forwarded-Host $http_host;
        proxy_http_version 1.1;
        ${settings['location-snippet']}
        proxy_pass http://127.0.0.1:${ingress.spec.rules[0].http.paths[0].backend.service.port.number};
      }
      ${settings['server-snippet']}
    }`;
}
