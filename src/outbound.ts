export { limitedFetch } from './outbound/limited-fetch.ts';
export type { LimitedFetchOptions } from './outbound/options.ts';
