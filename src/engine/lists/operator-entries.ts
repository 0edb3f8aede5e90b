import type { Engine } from '../engine.ts';
import type { Rule } from '../rule.ts';

/** Whether an operator has banned or allowed this key. Automatic bans of keys are listed in another scope. */
export function isListedByOperator(engine: Engine, { keyScopes, scope }: Rule, key: string): boolean {
  const isIn = (list: 'ban' | 'allow'): boolean =>
    (engine.lists.scoped(list, scope)?.forKey(key)?.until ?? 0) > engine.now();
  return keyScopes.length > 0 && (isIn('ban') || isIn('allow'));
}
