// Whether an operator's text is a credential can only be told from the rules, and from which of them count it.
import { isDigest } from '../common/keys.ts';
import type { Engine } from '../engine/engine.ts';
import type { Subject } from '../engine/lists/list-editor.ts';
import { subjectsFor } from '../policy/controls.ts';
import type { Target } from './api.ts';
import type { KnownRule } from './fleet.ts';
import { locate, type NamedClient, policyRules, readClient, subjectReader } from './targets.ts';
import { isInUse, readUsage } from './usage.ts';

export interface IdentifiedClient extends NamedClient {
  /** Every rule and limiter on the store. */
  readonly known: readonly KnownRule[];
  /** For a key: those of them under which it has usage. */
  readonly countedBy: readonly KnownRule[];
}

const isSecret = ({ rule }: KnownRule): boolean => rule.key.isSecret;

/** A key is hidden if any rule counts by a credential, unless only rules that store it in clear are counting it. */
export async function identify(engine: Engine, target: Target, known: readonly KnownRule[]): Promise<IdentifiedClient> {
  const client = readClient(target, known);
  const found = client.kind === 'key' ? await readUsage(engine, { ...client, rules: known, isRuleNamed: false }) : [];
  const counting = found.filter(isInUse);
  const countedBy = known.filter((each) => counting.some((located) => located.counting.name === each.rule.name));
  const evidence = countedBy.length > 0 ? countedBy : known;
  const mayBeSecret = evidence.length === 0 || evidence.some(isSecret);
  return { ...client, known, countedBy, isHidden: client.kind === 'key' && !isDigest(client.text) && mayBeSecret };
}

/** The policies' entries for the client. Naming a rule with a public key vouches that it is no credential. */
export function policySubjects(list: 'ban' | 'allow', { text, kind, rules, countedBy }: IdentifiedClient): Subject[] {
  const counting = policyRules(countedBy).filter((known) => rules.includes(known) || isSecret(known));
  return subjectReader(list, counting.length > 0 ? counting : rules)(text, kind);
}

/** Every name under which the client may be on a list. */
export function aliasesOf(list: 'ban' | 'allow', client: NamedClient): Subject[] {
  const { text, kind, rules, mayBeKey } = client;
  const keys = kind === 'key' ? locate(client).map(({ key }) => key) : mayBeKey ? [text] : [];
  const asKeys = keys.map((subject): Subject => ({ kind: 'key', subject }));
  // A rule bans an IPv6 client with its own prefix.
  const prefixes = kind === 'address' && list === 'ban' ? policyRules(rules).map(({ rule }) => rule.ipv6Prefix) : [];
  const asRanges = [...new Set(prefixes)].flatMap((prefix) => subjectsFor(text, [], prefix));
  return [{ kind, subject: text }, ...subjectReader(list, rules)(text, kind), ...asRanges, ...asKeys];
}
