import { digest } from '../../common/keys.ts';
import type { PageUpdate } from '../../engine/page-store.ts';
import type { RuleDescription } from '../../policy/description.ts';
import { hourOf, PAGE_TTL_MS, ruleSetPage, ruleSetsPage } from './pages.ts';

/** The rules are written again this often, in case the store has lost them. */
const RENEW_MS = 15_000;

/** The rules of every policy that this process runs on one store. Instances with the same rules share one page. */
export class RuleSet {
  /** As of the last `updates`. */
  id = '';
  /** By description: how many policies have that rule. */
  private readonly users = new Map<string, number>();
  private writtenAt = -Infinity;

  get hasChanged(): boolean {
    return this.writtenAt === -Infinity;
  }

  /** Returns a function that takes the rules out again. */
  include(descriptions: readonly RuleDescription[]): () => void {
    const texts = descriptions.map((description) => JSON.stringify(description));
    this.count(texts, 1);
    return () => this.count(texts.splice(0), -1);
  }

  /** Has the next `updates` write the rules. */
  renew(): void {
    this.writtenAt = -Infinity;
  }

  updates(now: number): PageUpdate[] {
    if (Math.abs(now - this.writtenAt) < RENEW_MS) return [];
    this.writtenAt = now;
    const texts = [...this.users.keys()];
    const previous = this.id;
    this.id = digest(texts.join('\n'));
    const remove = previous === '' || previous === this.id ? [] : [previous];
    const ttlMs = PAGE_TTL_MS;
    return [
      { page: ruleSetPage(this.id), ttlMs, set: Object.fromEntries(texts.entries()) },
      { page: ruleSetsPage(hourOf(now)), ttlMs, set: { [this.id]: String(now) }, remove },
      ...(remove.length > 0 ? [{ page: ruleSetsPage(hourOf(now) - 1), ttlMs, remove }] : []),
    ];
  }

  private count(texts: string[], change: number): void {
    for (const text of texts) {
      const users = (this.users.get(text) ?? 0) + change;
      if (users > 0) this.users.set(text, users);
      else this.users.delete(text);
    }
    this.renew();
  }
}
