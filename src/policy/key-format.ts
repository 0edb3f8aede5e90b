import { show, WeirgateError } from '../common/errors.ts';
import { digest, isDigest, readKey } from '../common/keys.ts';
import { detach } from '../common/text.ts';
import type { KeyKind } from '../engine/rule.ts';
import { isSpelt } from '../options/key.ts';
import { DEFAULT_NETWORK_PREFIX, type NetworkPrefix } from '../options/network.ts';
import type { PolicyRuleDefinition } from '../options/policy-rule.ts';
import { addressKey, networkKey } from './client.ts';
import { canonicalizerOf, isSecretField } from './credentials.ts';
import { fold } from './fold.ts';

const SEPARATOR = '|';

/** The form in which a rule stores its keys, whoever sends them: a request, a JSON call or an operator. */
export class KeyFormat {
  /** Such as `['ip']` or `['query:user_id', 'function']`. */
  readonly parts: readonly string[];
  /** The parts, joined by `+`. */
  readonly name: string;
  readonly kind: KeyKind;
  /** Whether any part is stored as a digest. */
  readonly isSecret: boolean;
  private readonly formats: { isHidden: boolean; canonical: ReturnType<typeof canonicalizerOf> }[];
  private readonly ipv6Prefix: number;
  private readonly networkPrefix: NetworkPrefix;

  constructor(
    { key, publicKey, fold: folds, networkPrefix = DEFAULT_NETWORK_PREFIX }: PolicyRuleDefinition,
    ipv6Prefix: number,
  ) {
    this.networkPrefix = networkPrefix;
    this.ipv6Prefix = ipv6Prefix;
    this.parts = key.map(({ name }) => name);
    this.name = this.parts.join('+');
    this.kind = this.name === 'ip' ? 'address' : this.name === 'global' ? 'global' : { source: this.name };
    this.formats = key.map((part) => {
      const canonical = canonicalizerOf(part);
      const isPublic = !isSpelt(part) || (publicKey ?? (canonical === undefined && !isSecretField(part)));
      const folding = (value: string): string => fold(canonical?.(value) ?? value);
      return { isHidden: !isPublic, canonical: folds && isSpelt(part) ? folding : canonical };
    });
    this.isSecret = this.formats.some(({ isHidden }) => isHidden);
  }

  /** The stored key for the values that a request has for the parts. */
  fromValues(values: readonly string[]): string {
    return join(values.length === 1 ? [this.store(0, values[0])] : values.map((value, at) => this.store(at, value)));
  }

  /** The stored key for a value as a client sends it, or as it is shown. The parts of a list are joined by `|`. */
  fromText(text: string): string {
    if (this.kind === 'global') return 'global';
    const whole = readKey(text);
    if (isDigest(text) && !text.includes(SEPARATOR)) return whole;
    const values = this.parts.length === 1 ? [text] : text.split(SEPARATOR).map(unescapePart);
    if (values.length !== this.parts.length || values.includes('')) {
      throw new WeirgateError(
        'INVALID_KEY',
        `this rule's key has several parts. Write it as ${this.parts.join(SEPARATOR)}.`,
      );
    }
    return join(
      values.map((value, index) => {
        const part = this.parts[index];
        if (part !== 'ip' && part !== 'network') return isDigest(value) ? value : this.store(index, value);
        const key = part === 'ip' ? addressKey(value, this.ipv6Prefix) : networkKey(value, this.networkPrefix);
        if (key !== undefined) return key;
        throw new WeirgateError('INVALID_KEY', `this rule counts by address, such as '192.0.2.1'; got ${show(value)}`);
      }),
    );
  }

  /** A value that poses as a digest is hashed too, or a client could use another's key by its published form. */
  private store(index: number, value: string): string {
    const { isHidden, canonical } = this.formats[index];
    const spelling = canonical?.(value) || value;
    return isHidden || isDigest(spelling) ? digest(spelling) : spelling;
  }
}

function join(stored: string[]): string {
  return stored.length === 1 ? detach(readKey(stored[0])) : readKey(joinParts(stored));
}

/** A key of several parts as one text, which `fromText` reads. */
export function joinParts(parts: readonly string[]): string {
  return parts.map((part) => part.replace(/[%|]/g, encodeURIComponent)).join(SEPARATOR);
}

function unescapePart(part: string): string {
  return part.replace(/%25|%7C/g, decodeURIComponent);
}
