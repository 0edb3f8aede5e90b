// How many guesses each defence lets through in an hour, and how many real users it turns away.
import { type Guard, GUARDS } from '../attacks/guards.ts';
import { ATTACKS, realUsers, seeded, type Visit } from '../attacks/traffic.ts';
import type { Row } from '../harness.ts';

const SEED = Number(process.env.SEED ?? 1);
const START = Date.UTC(2026, 0, 5);
const WEEK_MS = 7 * 86_400_000;

type Tally = Record<Visit['by'], { visits: number; served: number }>;

/** Whether all of the visit reached the application. It gives up at its first refusal. */
async function play(guard: Guard, { by, device, account, typos, paths }: Visit) {
  const logins = account ? [...Array(typos).fill(401), ...(by === 'attacker' ? [] : [200])] : [];
  for (const status of logins) if (!(await guard({ device, path: '/login', account, status }))) return false;
  for (const path of paths)
    if (!(await guard({ device, path, status: path.startsWith('/missing/') ? 404 : 200 }))) return false;
  return true;
}

async function simulate(guardName: string, attacks: string[]) {
  let now = START - WEEK_MS;
  const guard = GUARDS[guardName](() => now);
  const users = realUsers(seeded(SEED));
  for (const visit of users) if (visit.by !== 'new') await play(guard, { ...visit, typos: 0, paths: [] });

  const visits = [...users, ...attacks.flatMap((name) => ATTACKS[name](seeded(SEED + 1)))].sort((a, b) => a.at - b.at);
  const tally = Object.fromEntries(
    ['returning', 'new', 'owner', 'attacker'].map((by) => [by, { visits: 0, served: 0 }]),
  ) as Tally;
  for (const visit of visits) {
    now = START + visit.at;
    tally[visit.by].visits++;
    if (await play(guard, visit)) tally[visit.by].served++;
  }
  return tally;
}

const LOGIN_ATTACKS = Object.keys(ATTACKS).slice(2);
const SCENARIOS = [
  ...Object.keys(ATTACKS).map((name) => [name, [name]] as const),
  ['The three login attacks at once', LOGIN_ATTACKS] as const,
];

export default async function* (): AsyncIterable<Row> {
  const [own, ...others] = Object.keys(GUARDS);
  for (const [scenario, attacks] of SCENARIOS) {
    const tallies: Record<string, Tally> = {};
    for (const name of [own, ...others]) tallies[name] = await simulate(name, [...attacks]);
    const row = (work: string, figure: (tally: Tally) => string) => ({
      work: `${scenario}: ${work}`,
      weirgate: figure(tallies[own]),
      peer: others.map((name) => `${name} ${figure(tallies[name])}`).join(', '),
    });
    const { attacker } = tallies[own];
    if (attacker.visits > 0) {
      const ratio = attacker.served / tallies[others[0]].attacker.served;
      yield {
        ...row(`tries let through, of ${attacker.visits}`, (tally) => `${tally.attacker.served}`),
        ratio,
        target: { atMost: 0.05 },
      };
    }
    for (const by of [
      'returning',
      'new',
      ...(attacks.some((name) => name.startsWith('One account')) ? ['owner'] : []),
    ] as Visit['by'][]) {
      const share = (tally: Tally) => tally[by].served / tally[by].visits;
      const who = {
        returning: 'returning users',
        new: 'users on new devices',
        owner: `the owner's logins`,
        attacker: '',
      }[by];
      yield {
        ...row(`${who} served`, (tally) => `${(100 * share(tally)).toFixed(1)}%`),
        ratio: share(tallies[own]),
        target: by === 'new' ? undefined : { atLeast: 0.99 },
      };
    }
  }
}
