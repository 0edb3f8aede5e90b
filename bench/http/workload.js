export const LIMIT = 1_000_000;

/** Longer than a run, so that what was charged can be counted afterwards. */
export const WINDOW_MS = 600_000;

export const KEYS = 10_000;

export const JWT_SECRET = 'a secret that only this benchmark has';

const dotted = (address) => [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join('.');

/** Spread over all of IPv4. Bits 12 and 13 say which kind it is, so that the kinds mingle and never overlap. */
const scattered = (index, kind) => dotted((Math.imul(index + 1, 2_654_435_761) & ~0x3000) | (kind << 12));

export const clientAddress = (index) => scattered(index, 0);
export const deniedAddress = (index) => scattered(index, 1);
export const bannedAddress = (index) => scattered(index, 2);

/** Each client keeps to one route, so that both sizes of policy use as many counters. */
export const pathOf = (index) => `/api/r${index % 1000}/${index}`;

/** One rule for all routes, or one for each of 1,000 routes and 100k deny ranges from /20 to /32. */
export function sizedPolicy(size) {
  const rule = (name, route) => ({ name, match: { path: `/api/${route}/:id` }, limit: `${LIMIT}/${WINDOW_MS}ms` });
  const trustedProxies = ['127.0.0.1'];
  if (size === 'small') return { trustedProxies, rules: [rule('all', ':route')] };
  return {
    trustedProxies,
    rules: Array.from({ length: 1000 }, (_, index) => rule(`r${index}`, `r${index}`)),
    deny: Array.from({ length: 100_000 }, (_, index) => `${deniedAddress(index)}/${20 + (index % 13)}`),
  };
}

export async function banMany({ ban }) {
  for (let start = 0; start < 100_000; start += 500) {
    await Promise.all(Array.from({ length: 500 }, (_, index) => ban(bannedAddress(start + index))));
  }
}
