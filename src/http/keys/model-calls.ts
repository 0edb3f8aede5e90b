import { percentDecode } from '../../common/text.ts';
import { isRecord } from '../../common/values.ts';
import type { Check } from '../../engine/check.ts';
import { withOverrides } from '../../engine/lists/overrides.ts';
import { modelCall, type ModelCall, reservationFor } from '../../llm/model-call.ts';
import { endpointAt, looksLikeModelCall, type Provider } from '../../llm/providers.ts';
import type { FoundKey } from '../../policy/policy.ts';
import type { PolicyRule, RuleKey } from '../../policy/rule.ts';
import { pathOf, readingsOf } from '../matching/target.ts';
import { contentOf } from './body.ts';
import type { RequestContext } from './context.ts';
import { Fault, UNREADABLE } from './faults.ts';

/** The largest call to a model. Providers take no more. */
const MAX_CALL_BYTES = 32 * 2 ** 20;

const UPLOAD = /^\s*(multipart|audio|image|video)\//i;

function endpointOf({ request, reader }: RequestContext<unknown>): ReturnType<typeof endpointAt> {
  const path = pathOf(reader.target(request));
  return endpointAt([...(readingsOf(path) ?? [path])].map(percentDecode));
}

/** Whose SDK the client most likely uses. */
export function providerOf(context: RequestContext<unknown>): Provider {
  const endpoint = endpointOf(context);
  if (typeof endpoint === 'object') return endpoint.provider;
  const has = (name: string): boolean => context.reader.header(context.request, name) !== undefined;
  return has('anthropic-version') ? 'anthropic' : has('x-goog-api-key') ? 'gemini' : 'openai';
}

/** Undefined if the request runs no model. Elsewhere than at the providers' own paths, its JSON has to show that it does. */
async function readModelCall(context: RequestContext<unknown>): Promise<ModelCall | Fault | undefined> {
  const { request, reader } = context;
  const endpoint = reader.method(request) === 'POST' ? endpointOf(context) : 'free';
  const type = reader.header(request, 'content-type') ?? '';
  // Some servers read JSON whatever its type is said to be.
  if (endpoint === 'free' || (!endpoint && UPLOAD.test(type))) return undefined;
  const content = await contentOf(context, MAX_CALL_BYTES);
  if (content instanceof Fault) return endpoint || /json/i.test(type) ? content : undefined;
  const { json, text } = content;
  if (!isRecord(json)) return endpoint && UNREADABLE;
  return endpoint || looksLikeModelCall(json) ? modelCall(json, endpoint, text) : undefined;
}

/** The key with a reservation under each of the rule's limits whose cost is `llm`. */
export async function withTokens(rule: PolicyRule, context: RequestContext<unknown>, key: RuleKey): Promise<FoundKey> {
  const call = await (context.modelCall ??= readModelCall(context));
  if (call instanceof Fault) return call.reason;
  if (!call) return key;
  const { engine } = context;
  const capacityOf = (check: Check): number => withOverrides(engine.lists, check, engine.now()).capacity;
  const reserve = (check: Check): Check =>
    rule.definition.tokenLimits.includes(check.limit.name)
      ? { ...check, ...reservationFor(call, capacityOf(check)) }
      : check;
  return { ...key, checks: key.checks.map(reserve), call };
}
