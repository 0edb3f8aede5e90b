import { show, WeirgateError } from '../../core/errors.ts';
import { digest, isDigest, readKey } from '../../core/keys.ts';
import { Rule } from '../../core/rule.ts';
import type { Engine } from '../../core/store.ts';
import { type Client, clientNamed } from '../../http/client.ts';
import { joinParts } from '../../http/key-source.ts';
import type { PolicyRule } from '../../http/rule.ts';
import type { ServedRequest } from '../policy.ts';

/** Whom a call is charged to. */
export interface Account {
  readonly core: Rule;
  /** As it is stored. */
  readonly key: string;
  /** Set if the key is a client's address. */
  readonly client?: Client;
}

/** Like a request's, a value that poses as a digest is hashed: it must not reach the counter of another's credential. */
function readValue(value: unknown): string {
  readKey(value);
  return isDigest(value as string) ? digest(value as string) : (value as string);
}

/** A rule as the JSON API calls it: with the key that it would otherwise read from a request. */
export class CallableRule {
  readonly rule: PolicyRule<ServedRequest>;
  private readonly engine: Engine;
  private byText: Rule | undefined;

  constructor(engine: Engine, rule: PolicyRule<ServedRequest>) {
    this.engine = engine;
    this.rule = rule;
  }

  accountFor(given: unknown): Account {
    const { core, key, ipv6Prefix } = this.rule;
    if (key.identity === 'global') return { core, key: 'global' };
    if (key.parts.length > 1) return { core, key: key.fromText(this.join(given)) };
    const text = readValue(given);
    if (key.identity !== 'address') return { core, key: key.fromText(text) };
    const client = clientNamed(text, ipv6Prefix);
    return client ? { core, key: client.key, client } : { core: this.textRule(), key: readKey(text) };
  }

  /** A rule that names no key counts by address, but callers may give it any text. Such keys can be banned as well. */
  private textRule(): Rule {
    const { name, options, isShadow } = this.rule;
    this.byText ??= new Rule(this.engine, name, isShadow ? { ...options, ban: undefined } : options, {
      source: 'text',
    });
    return this.byText;
  }

  private join(values: unknown): string {
    const { parts } = this.rule.key;
    if (Array.isArray(values) && values.length === parts.length) {
      return joinParts(values.map(readValue));
    }
    const problem = `this rule's key has several parts. Give a list of values for ${parts.join(', ')}; got ${show(values)}`;
    throw new WeirgateError('INVALID_KEY', problem);
  }
}
