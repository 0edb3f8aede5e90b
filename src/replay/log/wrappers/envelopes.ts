import { isRecord } from '../../../common/values.ts';
import type { Json } from '../layouts/json.ts';
import type { Wrapped } from './wrapped.ts';

/** A JSON record in which a log collector keeps a line. */
interface Envelope {
  /** The field with the line. */
  readonly field: string;
  /** It has one of these too. An application's own messages, which may quote a client, have none. */
  readonly markers: readonly string[];
  /** For a collector that splits long lines: the field that tells streams apart, and whether more is to come. */
  readonly stream?: string;
  readonly isPartial?: (record: Json, text: string) => boolean;
  /** Exports come newest first, or in no order. */
  readonly isUnordered?: boolean;
}

const DOCKER_KEYS = ['log', 'stream', 'time', 'attrs'];

const ENVELOPES: readonly Envelope[] = Object.values({
  docker: {
    field: 'log',
    markers: ['stream', 'container_id'],
    stream: 'stream',
    // Programs that pass Docker's records on add keys, and may drop the line break that ends a whole line.
    isPartial: (record, text) => !text.endsWith('\n') && Object.keys(record).every((key) => DOCKER_KEYS.includes(key)),
  },
  journal: {
    field: 'MESSAGE',
    markers: ['__REALTIME_TIMESTAMP', '__CURSOR', 'SYSLOG_IDENTIFIER', '_SYSTEMD_UNIT'],
    stream: 'CONTAINER_ID',
    isPartial: (record) => record.CONTAINER_PARTIAL_MESSAGE === 'true',
  },
  stern: { field: 'message', markers: ['podName'] },
  googleText: { field: 'textPayload', markers: ['logName', 'insertId'], isUnordered: true },
  googleJson: { field: 'jsonPayload', markers: ['logName', 'insertId'], isUnordered: true },
} satisfies Record<string, Envelope>);

function lineOf(value: unknown): string | undefined {
  if (typeof value === 'string') return value;
  // The journal gives a message with control characters, such as colours, as a list of bytes.
  if (Array.isArray(value))
    return value.every(Number.isInteger) ? Buffer.from(value as number[]).toString() : undefined;
  return isRecord(value) ? JSON.stringify(value) : undefined;
}

/** Undefined if the record is no envelope. */
export function openEnvelope(record: Json): (Wrapped & { readonly isUnordered?: boolean }) | undefined {
  const envelope = ENVELOPES.find(({ field, markers }) => field in record && markers.some((key) => key in record));
  const text = envelope && lineOf(record[envelope.field]);
  if (!envelope || text === undefined) return undefined;
  const stream = envelope.stream && record[envelope.stream];
  return {
    text,
    stream: typeof stream === 'string' ? stream : undefined,
    isPartial: envelope.isPartial?.(record, text),
    isUnordered: envelope.isUnordered,
  };
}
