// The server words its errors for any caller. These are the page's words for them.
import { RemoteError } from '../src/admin/remote.ts';

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof RemoteError && error.code === code;
}

const UNSURE = 'The change may or may not have been made, so look before you try again.';

/** Messages in which the server says itself what became of the change. */
const TELLS_OUTCOME = /none of it was made|nothing was imported|may or may not/;

/** The API's fields, as the forms label them. */
const LABELS: Record<string, string> = { for: 'For', reason: 'Reason', anchor: 'Billing date', search: 'Search' };

/** What the forms can get wrong in a field, where the server's words are meant for programmers. */
const MISTAKES: Record<string, string> = {
  subject: 'Enter an address, a CIDR range or a key.',
  quota: 'Enter a whole number from 0 to 1,000,000,000,000,000.',
  search: 'This search is too long.',
};

function wordsFor({ status, message }: RemoteError): string {
  if (status === 0) return 'The server does not answer.';
  if (status === 200) return `The server's answer could not be read.`;
  if (status === 413) {
    const bytes = Number(message.replace(/\D/g, ''));
    return `This is too large. The most is ${bytes >= 2 ** 20 ? `${bytes >> 20} MB` : `${bytes >> 10} KB`}.`;
  }
  const [, field = '', rest = message] = /^([a-z]+): ([^]*)/.exec(message) ?? [];
  if (Object.hasOwn(MISTAKES, field)) return MISTAKES[field];
  const sentence = Object.hasOwn(LABELS, field) ? `${LABELS[field]}: ${rest}` : message;
  return /[.?\n]$|\n/.test(sentence) ? sentence : `${sentence}.`;
}

/** With `isChange`, says so if the failure leaves open whether the change was made. */
export function explain(error: unknown, isChange = false): string {
  if (!(error instanceof RemoteError)) return (error as Error).message;
  // Only a 4xx is a sure refusal: even a 200 fails, if its body is cut off.
  const isRefusal = error.status >= 400 && error.status < 500;
  const isUnsure = isChange && !isRefusal && !TELLS_OUTCOME.test(error.message);
  return isUnsure ? `${wordsFor(error)} ${UNSURE}` : wordsFor(error);
}
