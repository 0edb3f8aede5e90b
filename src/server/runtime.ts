import { invalidOption } from '../common/errors.ts';
import type { Config } from './config/load.ts';

/** The gateway rests on private parts of node:http (node-internals.ts), which Bun only imitates. */
export function checkRuntime({ gateway }: Config): void {
  if (gateway && process.versions.bun) {
    throw invalidOption(`The gateway does not run on Bun, as it needs Node's own HTTP server. Start it with Node.`);
  }
}
