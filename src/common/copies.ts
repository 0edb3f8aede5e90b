/**
 * Makes `instanceof` true for instances from another copy of this package too. A program that both requires and imports
 * it has two copies where `require` cannot load ES modules.
 */
export function recognizeAcrossCopies(owner: { readonly prototype: object }, name: string): void {
  const brand = Symbol.for(`weirgate.${name}`);
  Object.defineProperty(owner.prototype, brand, { value: true });
  Object.defineProperty(owner, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      // A subclass inherits this method, but not every branded value belongs to it.
      return this === owner ? brand in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value);
    },
  });
}
