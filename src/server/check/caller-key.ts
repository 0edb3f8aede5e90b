import { show, WeirgateError } from '../../common/errors.ts';
import { digest, isDigest, readKey } from '../../common/keys.ts';
import { createRule, type Rule } from '../../engine/rule.ts';
import { type Client, clientNamed } from '../../policy/client.ts';
import { joinParts } from '../../policy/key-format.ts';
import type { PolicyRule } from '../../policy/rule.ts';

/** Whom a call of the JSON API is charged to. */
interface CallerKey {
  readonly counting: Rule;
  /** As it is stored. */
  readonly key: string;
  /** Set if the key is a client's address. */
  readonly client?: Client;
}

/** A rule that names no key counts by address, but callers may give it any text. Such keys can be banned as well. */
const rulesByText = new WeakMap<PolicyRule, Rule>();

/** Like a request's, a value that poses as a digest is hashed: it must not reach the counter of another's credential. */
function readValue(value: unknown): string {
  readKey(value);
  return isDigest(value as string) ? digest(value as string) : (value as string);
}

function joinValues(values: unknown, parts: readonly string[]): string {
  if (Array.isArray(values) && values.length === parts.length) return joinParts(values.map(readValue));
  const problem = `this rule's key has several parts. Give a list of values for ${parts.join(', ')}; got ${show(values)}`;
  throw new WeirgateError('INVALID_KEY', problem);
}

/** Reads the key that a caller gives in place of the one that the rule would read from a request. */
export function readCallerKey(rule: PolicyRule, given: unknown): CallerKey {
  const { byKey: counting, key } = rule;
  if (key.kind === 'global') return { counting, key: 'global' };
  if (key.parts.length > 1) return { counting, key: key.fromText(joinValues(given, key.parts)) };
  const text = readValue(given);
  if (key.kind !== 'address') return { counting, key: key.fromText(text) };
  const client = clientNamed(text, rule.ipv6Prefix);
  if (client) return { counting, key: client.key, client };
  if (!rulesByText.has(rule)) rulesByText.set(rule, createRule(rule.definition, { source: 'text' }));
  return { counting: rulesByText.get(rule)!, key: readKey(text) };
}
