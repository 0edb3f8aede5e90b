/** The hidden property by which a limiter gives its engine, so that `weirgate/metrics` need not load the engine's code. */
export const ENGINE_KEY: unique symbol = Symbol.for('weirgate.engine');
