import type { AlgorithmName } from '../../algorithms/index.ts';
import { lua } from './lua.generated.ts';
import { Script } from './request.ts';

const SOURCES = [
  lua['sliding-window'],
  lua['fixed-window'],
  lua['token-bucket'],
  lua['sliding-log'],
  lua.concurrency,
  lua.reset,
];

/** Each step's number in decide.lua, which is its place in `SOURCES` counted from 1. */
export const STEPS: Record<AlgorithmName | 'reset', number> = {
  'sliding-window': 1,
  'fixed-window': 2,
  calendar: 2,
  'token-bucket': 3,
  'sliding-log': 4,
  concurrency: 5,
  reset: 6,
};

const scripts = new Map<number, Script>();

/** decide.lua with the steps whose bits are set in `steps`. Redis builds every function of a script anew at each call. */
export function decideScript(steps: number): Script {
  let script = scripts.get(steps);
  if (!script) {
    const chosen = SOURCES.map((source, at) =>
      steps & (2 << at) ? `do\n${source}steps[${at + 1}] = step\nend\n` : '',
    );
    scripts.set(steps, (script = new Script(lua.decide.replace('ALGORITHMS()', () => chosen.join('')))));
  }
  return script;
}
