import type { IncomingMessage, ServerResponse } from 'node:http';
import { pipeline, type Writable } from 'node:stream';
import { canDecode, decoderFor, isEncoded } from '../../common/content-coding.ts';
import { upTo } from '../../common/text.ts';
import { withoutUsage } from '../../llm/usage-filter.ts';
import type { UpstreamHeaders } from './headers.ts';

const DESCRIBING_BODY = ['content-length', 'content-encoding'];

/** Headers for the upstream, as names and values in turn, such that the usage in its answer can be read. */
export function headersForModel(
  passed: readonly string[],
  { headers }: IncomingMessage,
  isBodyReplaced: boolean,
): string[] {
  const dropped = ['accept-encoding', ...(isBodyReplaced ? DESCRIBING_BODY : [])];
  const readable = String(headers['accept-encoding'] ?? '')
    .split(',')
    .filter((coding) => canDecode(upTo(coding, ';')));
  const kept = passed.filter((_, index) => !dropped.includes(passed[index - (index % 2)].toLowerCase()));
  return [...kept, 'accept-encoding', (!isBodyReplaced && readable.join(',').trim()) || 'identity'];
}

/**
 * Where to write a stream that has been asked for a usage that its client did not ask for. Undefined if it is no stream
 * of events, or cannot be decoded.
 */
export function usageFilterFor(headers: UpstreamHeaders, response: ServerResponse): Writable | undefined {
  const coding = headers.get('content-encoding');
  const decoder = decoderFor(coding);
  if (!headers.get('content-type')?.startsWith('text/event-stream') || (isEncoded(coding) && !decoder))
    return undefined;
  for (const name of DESCRIBING_BODY) headers.delete(name);
  const stages = decoder ? [decoder, withoutUsage()] : [withoutUsage()];
  pipeline([...stages, response], () => {});
  return stages[0];
}
