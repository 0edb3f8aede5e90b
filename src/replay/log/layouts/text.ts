import { fromBackslashes, fromHexAfter } from './escapes.ts';
import type { Fields } from './fields.ts';
import { ADDRESS, BARE_ADDRESS, LIST, type Template, upTo } from './template.ts';

/** What comes first in a line of the combined family. */
export type Lead = 'peer' | 'host' | 'forwarded';

/** One kind of text log. Its variables have the names of nginx's; `$_` skips a word, and `$text` any number. */
export interface TextLayout extends Template {
  /** Where it differs from nginx. */
  readonly fields?: Partial<Fields>;
  /** Its own start can be taken for a wrapper's prefix. */
  readonly looksWrapped?: boolean;
  readonly lead?: Lead;
  /** Such a line can fit several layouts, and `LeadVote` chooses among them. */
  readonly startsWithTwoAddresses?: boolean;
  /** Few logs with another lead have lines that fit it. */
  readonly isDistinctive?: boolean;
}

const raw = String.raw;

const NUMBER = raw`(?:[+-]?[\d.]{1,20}|-)`;
const BRACKETED_TIME = raw`[^[\]]{1,50}`;

/** Only the hops on the right are sure to be addresses. */
const HOPS = raw`(?:[^\s,"]+, ?)*${ADDRESS}`;
const HOPS_OR_NONE = { xff: `(?:${HOPS}|-)` };
const SEVERAL_HOPS = raw`(?=[^\s,]+,)${HOPS}`;

/** The combined format has the first two headers. The `main` format of nginx's stock configuration adds the third. */
const HEADERS = '"$http_referer" "$http_user_agent" "$http_x_forwarded_for"';

/** The client chooses the user name, but servers escape its quotes: only the real time is followed by a bare one. */
function combined(start: string, more: Partial<TextLayout> = {}, middle = '[$time] "$request"'): TextLayout {
  return {
    format: start + middle,
    optional: `$status $_ ${HEADERS}`,
    hasLooseSpaces: true,
    fields: { decode: fromBackslashes },
    ...more,
    shapes: { time: BRACKETED_TIME, ...more.shapes },
  };
}

/** Text up to the time. It must not look like the end of a list, or a client could end that list early with a space. */
const TEXT_AFTER_LIST = upTo(raw`\[${BRACKETED_TIME}\][ \t]{1,32}"|, ?${ADDRESS}\s`);

function twoAddresses(lead: Lead, start: string, shapes: Template['shapes'], isDistinctive = false): TextLayout {
  return combined(start, {
    lead,
    startsWithTwoAddresses: true,
    isDistinctive,
    shapes: { text: TEXT_AFTER_LIST, ...shapes },
  });
}

const COMBINED = combined('$remote_addr - $text', { lead: 'peer' });

/** A list in the place of `$remote_addr` ends with the nearest hop that the line knows of. */
const ANY_CLIENT = { shapes: { remote_addr: LIST } };
const HOST = raw`[^\s,]+`;
const NAMED_HOST = raw`(?!(?:-|${BARE_ADDRESS})\s)${HOST}`;

const COMBINED_VARIATIONS = [
  combined('$host $remote_addr $text', { lead: 'host', shapes: { host: NAMED_HOST, remote_addr: HOPS } }),
  twoAddresses('peer', '$remote_addr $xff $text', { remote_addr: BARE_ADDRESS, xff: SEVERAL_HOPS }, true),
  twoAddresses('peer', '$remote_addr $xff $_ ', { remote_addr: BARE_ADDRESS, xff: ADDRESS, _: raw`\S+` }, true),
  twoAddresses('host', '$host $remote_addr $text', { host: BARE_ADDRESS, remote_addr: HOPS }),
  twoAddresses('peer', '$remote_addr $xff $text', { remote_addr: BARE_ADDRESS, xff: ADDRESS }),
  twoAddresses('forwarded', '$xff $remote_addr $text', HOPS_OR_NONE),
  combined('$remote_addr "$xff" - $text', { shapes: HOPS_OR_NONE }),
  combined('$remote_addr ($xff) - $text', { shapes: HOPS_OR_NONE }),
  combined('"$remote_addr" $text', { shapes: { remote_addr: HOPS } }),
  combined('$remote_addr $text', ANY_CLIENT),
  combined('$remote_addr - $text', ANY_CLIENT, ' $time_iso8601 "$request"'),
  combined('$remote_addr - $text', { ...ANY_CLIENT, optional: `$_ ${HEADERS}` }, '[$time] $status "$request"'),
  combined('$remote_addr - $text', ANY_CLIENT, '[$time] "$host" "$request"'),
  combined('$remote_addr - $text', { shapes: { remote_addr: LIST, host: HOST } }, '[$time] $host "$request"'),
];

/** Traefik escapes nothing, so a user agent could pass for the further fields of the combined format. */
const TRAEFIK: TextLayout = {
  format:
    '$remote_addr - $text [$time_local] "$request" $status $n "$http_referer" "$http_user_agent" $n $name $name ${n}ms',
  isUnescaped: true,
  shapes: { remote_addr: LIST, n: NUMBER, http_user_agent: '.*', name: '(?:"[^"]*"|-)' },
};

const HAPROXY: TextLayout = {
  format: '$remote_addr:$remote_port [$time_local] $_ $_ $timers $status $text "$request"',
  optional: '',
  isUnescaped: true,
  shapes: { timers: `(?:${NUMBER}/){4}${NUMBER}` },
  fields: { decode: fromHexAfter('#'), abortedStatus: -1 },
};

const ELB: TextLayout = {
  format: '$time_iso8601 $_ $remote_addr:$remote_port $_ $n $n $n $status $n $n $n "$request"',
  optional: '"$http_user_agent"',
  looksWrapped: true,
  shapes: { n: NUMBER },
  fields: { decode: fromBackslashes, abortedStatus: 460, hasHostInTarget: true },
};

const ALB: TextLayout = { ...ELB, format: `$_ ${ELB.format}`, looksWrapped: false };

/** Envoy escapes nothing. The user agent may have quotes, unless they could also be the end of the forwarded list. */
const ENVOY_AGENT = raw`(?:(?!, ?${ADDRESS}" ").)*`;

function envoy(details: string, end = ''): TextLayout {
  const headers = '"$http_x_forwarded_for" "$http_user_agent" "$http_x_request_id" "$host"';
  return {
    format: `[$time_iso8601] "$request" $status $_ ${details}$n $n $n $n ${headers} "$upstream"${end}`,
    isUnescaped: true,
    shapes: { n: NUMBER, http_user_agent: ENVOY_AGENT, upstream: '[^"]*' },
    fields: { abortedStatus: 0 },
  };
}

const ISTIO_END = ' $_ $_ $_ $remote_addr $_ $_';

function proxyManager(upstream: string, sentTo: string): TextLayout {
  const request = '$request_method $_ $host "$request_uri"';
  return {
    format: `[$time_local] ${upstream}$status - ${request} [Client $remote_addr] [Length $_] [Gzip $_]${sentTo}`,
    optional: '"$http_user_agent" "$http_referer"',
    fields: { decode: fromBackslashes },
  };
}

/** The first that gives a request reads a line. Those that fit many lines come last, but for the commonest. */
export const TEXT_LAYOUTS: readonly TextLayout[] = [
  TRAEFIK,
  COMBINED,
  HAPROXY,
  ALB,
  ELB,
  envoy(''),
  envoy('$_ $_ "$_" ', ISTIO_END),
  envoy('"$_" ', ISTIO_END),
  envoy('"$_" "$_" ', ISTIO_END),
  proxyManager('$_ $upstream_status ', ' [Sent-to $_]'),
  proxyManager('', ''),
  ...COMBINED_VARIATIONS,
];
