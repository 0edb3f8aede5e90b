import { isRecord } from '../common/values.ts';
import { DAY_MS, type Duration, durationSchema } from './duration.ts';
import * as s from './schema.ts';

export interface TelemetryOptions {
  /** How long the history is kept. Default: `'7d'`. */
  history?: Duration;
}

export interface TelemetrySettings {
  readonly historyMs: number;
}

const DEFAULT_TELEMETRY: TelemetrySettings = { historyMs: 7 * DAY_MS };

const entries = { history: s.option('How long the history is kept.', durationSchema(60_000, 366 * DAY_MS), '7d') };
const settings = s.converted(s.objectOf(entries), ({ history }): TelemetrySettings => ({ historyMs: history }));
const flag = s.converted(s.boolean, (isOn) => isOn && DEFAULT_TELEMETRY);

export const telemetryOption = s.option(
  'false switches off statistics, the history and traces.',
  s.byShape<TelemetrySettings | false>([flag, settings], (input) => (isRecord(input) ? settings : flag)),
  true,
);
