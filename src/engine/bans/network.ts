import { parseRange } from '../../common/address.ts';
import { valueId } from '../../common/keys.ts';
import { bitsFor, networkOf } from '../../options/network.ts';
import { type Check, createCheck } from '../check.ts';

/**
 * What an address's ban is to its network: a refusal under the rule's `network` rule, which counts different addresses.
 * Undefined if the rule bans no networks, or the key is no address within one.
 */
export function networkRefusalOf({ rule, limit, key }: Check): Check | undefined {
  const network = rule.ban?.network;
  const client = network && parseRange(key);
  if (!client || client.bits <= bitsFor(client.base, network.prefix)) return undefined;
  return { ...createCheck(network.rule, limit, networkOf(client.base, network.prefix)), value: valueId(key) };
}
