import { invalidOption } from '../../common/errors.ts';
import { EVENT_TYPES } from '../../engine/events/event.ts';
import * as s from '../../options/schema.ts';
import { hasCredentials, parseHttpUrl } from '../../options/url.ts';
import { readToken } from './token.ts';

/** The message never shows the value, as such a URL often holds a secret. */
function readUrl(value: unknown): URL {
  const url = parseHttpUrl(value);
  if (!url) throw invalidOption('expected an http or https URL, such as https://hooks.example.com/weirgate');
  if (hasCredentials(url)) throw invalidOption('a URL cannot hold credentials here. Use token or secret.');
  return url;
}

export const webhookEntries = {
  url: s.required('Where events are posted.', s.parsed(readUrl)),
  events: s.option('The types to post. Default: all.', s.oneOrMore(s.choice(EVENT_TYPES), s.COMMAS), null),
  token: s.option('Sent as a bearer token.', s.parsed(readToken), null),
  secret: s.option('Signs each body with HMAC-SHA256.', s.parsed(readToken), null),
};

export type WebhookConfig = s.Fields<typeof webhookEntries>;
