import { formatDuration } from './duration.ts';
import { isRecord } from './options.ts';

function positive(...candidates: unknown[]): number | undefined {
  return candidates.find((value): value is number => Number.isInteger(value) && (value as number) > 0);
}

/** Hints for `checkOptions` that turn the options of other limiters into weirgate's, with the user's own numbers. */
export function translations(options: unknown): Record<string, string> {
  const { max, limit, points, windowMs, timeWindow, duration } = isRecord(options) ? options : {};
  const ms = positive(windowMs, timeWindow, typeof duration === 'number' ? duration * 1000 : undefined) ?? 60_000;
  const window = typeof timeWindow === 'string' ? timeWindow.slice(0, 30) : formatDuration(ms);
  const rate = `Give the count and the window together, as limit: '${positive(max, limit, points) ?? 100}/${window}'.`;
  return {
    ...Object.fromEntries(['windowMs', 'max', 'timeWindow', 'points', 'duration'].map((field) => [field, rate])),
    ...Object.fromEntries(
      ['rate', 'algorithm', 'burst', 'timeZone'].map((field) => [
        field,
        `It belongs inside the limit, as in limit: { rate: '100/1m', algorithm: 'token-bucket' }.`,
      ]),
    ),
    keyPrefix: `Use name.`,
    storeClient: `Use store: redisStore({ url }), from 'weirgate/redis'.`,
    blockDuration: `Use ban: { after: 1, within: '1m', for: '10m' }.`,
  };
}
