import { isRecord } from '../common/values.ts';
import { estimateTokens, type TokenEstimate } from './estimate.ts';
import type { Endpoint } from './providers.ts';
import type { UsageReader } from './usage.ts';

/** A request that runs a model. */
export interface ModelCall extends TokenEstimate {
  /** A body that asks the stream for its usage, if the client's own does not. */
  readonly askingForUsage: (() => Buffer) | undefined;
}

/** A call that names no maximum reserves this for its answer, or this share of the limit if that is less. */
const USUAL_OUTPUT = 4096;
const USUAL_SHARE = 1 / 4;

/** A stream has this many events that carry no token of the answer. */
const FRAMING_EVENTS = 3;

function askForUsage(request: Record<string, unknown>, text: string): Buffer {
  const stream_options = { ...(request.stream_options as object), include_usage: true };
  // Where it can, this leaves the client's bytes as they are: a large seed would not survive being parsed.
  if ('stream_options' in request) return Buffer.from(JSON.stringify({ ...request, stream_options }));
  return Buffer.from(`${text.slice(0, text.lastIndexOf('}'))},"stream_options":${JSON.stringify(stream_options)}}`);
}

/** Anthropic's batches. Their answer tells no usage, so they cost what they reserve. */
function estimateBatch({ requests }: Record<string, unknown>): TokenEstimate {
  const calls = Array.isArray(requests) ? requests.map((each) => isRecord(each) && each.params).filter(isRecord) : [];
  const sum = { input: 0, maxOutput: 0 };
  for (const { input, maxOutput = USUAL_OUTPUT } of calls.map((call) => estimateTokens(call))) {
    sum.input += input;
    sum.maxOutput += maxOutput;
  }
  return sum;
}

/** `text` is the body as it was sent, if that is known. */
export function modelCall(request: Record<string, unknown>, endpoint: Endpoint | undefined, text?: string): ModelCall {
  const { input, maxOutput } = endpoint?.isBatch ? estimateBatch(request) : estimateTokens(request);
  const isAsked = isRecord(request.stream_options) && request.stream_options.include_usage === true;
  const mustAsk = endpoint?.hidesUsage && request.stream === true && !isAsked && text !== undefined;
  return {
    input: Math.max(1, input),
    maxOutput: endpoint?.isEmbedding ? 0 : maxOutput,
    askingForUsage: mustAsk ? () => askForUsage(request, text) : undefined,
  };
}

/** What to reserve under a limit of this capacity, and the least that will do. */
export function reservationFor({ input, maxOutput }: ModelCall, capacity: number): { cost: number; leastCost: number } {
  if (maxOutput !== undefined) return { cost: input + maxOutput, leastCost: input + maxOutput };
  return {
    cost: input + Math.max(1, Math.min(USUAL_OUTPUT, Math.floor(USUAL_SHARE * capacity))),
    leastCost: input + 1,
  };
}

/** What a call costs in the end. `status` is 0 if no answer began. */
export function tokensUsed(
  call: ModelCall,
  reserved: number,
  status: number,
  isCutShort: boolean,
  answer: UsageReader | undefined,
): number {
  if (status >= 400 && !isCutShort) return 0;
  const told = answer?.usage?.total;
  if (answer?.isComplete && !isCutShort) return told!;
  // Each event of a stream carries a token or more.
  const streamed = Math.max(0, (answer?.events ?? 0) - FRAMING_EVENTS);
  if (answer?.hasError) return streamed > 0 ? Math.max(told ?? 0, call.input + streamed) : 0;
  return Math.max(reserved, told ?? 0, call.input + streamed);
}
