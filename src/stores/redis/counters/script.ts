import type { AlgorithmName } from '../../../algorithms/index.ts';
import { Script } from '../connection/command.ts';
import { lua } from '../lua.generated.ts';

const SOURCES = [
  lua['sliding-window'],
  lua['fixed-window'],
  lua['token-bucket'],
  lua['sliding-log'],
  lua.concurrency,
  lua.distinct,
];

/** Each algorithm's number in counters.lua, which is its place in `SOURCES` counted from 1. */
export const LUA_ALGORITHMS: Record<AlgorithmName, number> = {
  'sliding-window': 1,
  'fixed-window': 2,
  calendar: 2,
  'token-bucket': 3,
  'sliding-log': 4,
  concurrency: 5,
  distinct: 6,
};

const STEPS = 'usage, add, timing, refund, restore';
const built = new Map<number, Script>();

/** counters.lua with only the algorithms whose bits are set, as Redis makes every function anew at each call. */
export function countersScript(algorithmBits: number): Script {
  let script = built.get(algorithmBits);
  if (!script) {
    const numbers = SOURCES.map((_, at) => at + 1).filter((number) => algorithmBits & (1 << number));
    const kept = (number: number): string => (numbers.length > 1 ? `algorithms[${number}] = { ${STEPS} }\n` : '');
    const blocks = numbers.map((number) => `do\n${SOURCES[number - 1]}end\n${kept(number)}`);
    if (numbers.length > 1) blocks.unshift('algorithms = {}\n');
    built.set(algorithmBits, (script = new Script(lua.counters.replace('ALGORITHMS()', () => blocks.join('')))));
  }
  return script;
}
