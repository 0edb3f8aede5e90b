// The rules that `weirgate init` offers against attackers, as YAML. The suite `attacks` measures these same texts.

export const SCANNER_RULES = `\
# Bans an address that asks for many different missing paths, and a network with several such addresses.
- name: scanners
  distinct: path
  limit: 20/10m
  countStatuses: [404]
  ban: { after: 1, within: 1m, for: 4h, network: { after: 5, within: 1h } }`;

export const LOGIN_RULES = `\
# A login guard, for a login that has \`email\` in its body and answers 401 to a wrong password. Only failures count.
# Browsers that have logged in before are counted apart, so that an attack does not lock their owners out.
- name: login-address
  match: &login { path: /login, methods: [POST] }
  distinct: body:email
  fold: true
  limit: 5/1h
  countStatuses: [401]
  knownDevices: body:email
  ban: { after: 5, within: 1h, for: 1h, network: { after: 5, within: 1h } }
- name: login-network
  match: *login
  key: network
  fold: true
  limit: 20/1h
  countStatuses: [401]
  knownDevices: body:email
- name: login-account
  match: *login
  key: body:email
  fold: true
  limit: 10/1h
  countStatuses: [401]
  knownDevices: body:email
# When this one is spent, no new browser can log in. Keep it well above your usual failures.
- name: login-all
  match: *login
  key: global
  fold: true
  limit: 100/1h
  countStatuses: [401]
  knownDevices: body:email`;
