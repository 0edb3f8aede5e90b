import { createPolicy } from '../../dist/adapters/shared/mount.js';
import { median, medians, perSecond, type Row } from '../harness.ts';
import { race } from '../http/race.ts';
import { banMany, bannedAddress, clientAddress, deniedAddress, KEYS, pathOf, sizedPolicy } from '../http/workload.js';

const WORK = '1,000 rules, 100k deny ranges, 100k bans';

const shotFrom = (address: string, index: number) => ({ path: pathOf(index), headers: { 'x-forwarded-for': address } });
const shots = Array.from({ length: KEYS }, (_, index) => shotFrom(clientAddress(index), index));

/** The policy alone, on a memory store, where nothing else hides its cost. */
async function inProcess(size: string) {
  const policy = createPolicy<any>(sizedPolicy(size), {
    method: () => 'GET',
    target: ({ path }) => path,
    header: ({ headers }, name) => headers[name],
    peer: () => '127.0.0.1',
  });
  const admits = (shot: unknown) => (policy.evaluate(shot) as { allowed: boolean }).allowed;
  if (size === 'large') {
    await banMany(policy.controls);
    if ([bannedAddress(7), deniedAddress(7)].map(shotFrom).some(admits)) throw new Error('a listed address got in');
  }
  return async () => {
    const start = performance.now();
    for (let pass = 0; pass < 30; pass++) if (!shots.every(admits)) throw new Error('a request was refused');
    return ((30 * KEYS) / (performance.now() - start)) * 1000;
  };
}

function row(work: string, large: number, small: number): Row {
  return { work, weirgate: perSecond(large), peer: `one rule ${perSecond(small)}`, ratio: large / small };
}

export default async function* (): AsyncGenerator<Row> {
  const served = await race(['small', 'large'], shots);
  yield { ...row(`${WORK}: Fastify + Redis`, median(served.large), median(served.small)), target: { atLeast: 0.8 } };
  const alone = await medians({ small: await inProcess('small'), large: await inProcess('large') });
  yield row(`${WORK}: the policy alone, in memory`, alone.large, alone.small);
}
