import { WeirgateError } from './errors.ts';

/** The names in use on one store object. */
export class Registry {
  private readonly definitions = new Map<string, string>();
  private readonly indexes = new Map<string, number>();

  /** Throws if `name` already stands for something else. */
  claim(name: string, definition: string): void {
    if ((this.definitions.get(name) ?? definition) !== definition) {
      const problem = `'${name}' already has a different definition on this store. Give each definition its own name.`;
      throw new WeirgateError('NAME_CONFLICT', problem, ['name']);
    }
    this.definitions.set(name, definition);
  }

  /** Lets every name be defined anew, as when rules are reloaded. Usage is kept. */
  releaseNames(): void {
    this.definitions.clear();
  }

  /** A small number for a set of counters, by which a store finds what it keeps for them. */
  indexOf(id: string): number {
    if (!this.indexes.has(id)) this.indexes.set(id, this.indexes.size);
    return this.indexes.get(id)!;
  }
}
