import { createPolicy } from '../../dist/adapters/shared/mount.js';
import { createLimiter, memoryStore } from '../../dist/index.js';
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

const STORED_PLANS = 500_000;

/** Decisions in each second of CPU time. The same keys call under the same limit, with or without a stored plan each. */
async function withPlans(stored: number, caller: 'policy' | 'limiter') {
  const rule = { name: 'api', store: memoryStore(), limit: '1000000000/1m', plans: { pro: 2_000_000_000 } };
  const keys = Array.from({ length: KEYS }, (_, index) => `user-${index * Math.floor(STORED_PLANS / KEYS)}`);
  const reader = {
    method: () => 'GET',
    target: (key: string) => `/?id=${key}`,
    header: () => undefined,
    peer: () => '127.0.0.1',
  };
  const policy = caller === 'policy' ? createPolicy<string>({ ...rule, key: 'query:id' }, reader) : undefined;
  const limiter = policy ? undefined : createLimiter(rule);
  const controls = policy?.controls ?? limiter!;
  for (let index = 0; index < stored; index++) await controls.setPlan(`user-${index}`, 'pro');
  const decide = (key: string) => (policy?.evaluate(key) ?? limiter!.takeSync(key)) as { allowed: boolean };
  const { plan } = await (policy?.controls.inspect(keys[1]) ?? limiter!.peek(keys[1]));
  if ((plan === 'pro') !== stored > 0) throw new Error('the stored plans do not apply');
  return async () => {
    const start = process.cpuUsage();
    for (let pass = 0; pass < 30; pass++)
      if (!keys.every((key) => decide(key).allowed)) throw new Error('a call was refused');
    const { user, system } = process.cpuUsage(start);
    return ((30 * KEYS) / (user + system)) * 1e6;
  };
}

export async function* planRows(): AsyncGenerator<Row> {
  for (const caller of ['policy', 'limiter'] as const) {
    const { none, many } = await medians({
      none: await withPlans(0, caller),
      many: await withPlans(STORED_PLANS, caller),
    });
    const work = `500,000 stored plans: the ${caller} alone, in memory, by CPU time`;
    yield { work, weirgate: perSecond(many), peer: `none ${perSecond(none)}`, ratio: many / none };
  }
}

function row(work: string, large: number, small: number): Row {
  return { work, weirgate: perSecond(large), peer: `one rule ${perSecond(small)}`, ratio: large / small };
}

export default async function* (): AsyncGenerator<Row> {
  const served = await race(['small', 'large'], shots);
  yield { ...row(`${WORK}: Fastify + Redis`, median(served.large), median(served.small)), target: { atLeast: 0.8 } };
  const alone = await medians({ small: await inProcess('small'), large: await inProcess('large') });
  yield { ...row(`${WORK}: the policy alone, in memory`, alone.large, alone.small), target: { atLeast: 0.7 } };
  yield* planRows();
}
