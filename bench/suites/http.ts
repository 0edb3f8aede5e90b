import { median, perSecond, type Row } from '../harness.ts';
import { race } from '../http/race.ts';
import { KEYS } from '../http/workload.js';

const FRAMEWORKS = [
  { name: 'express', title: 'Express', peer: 'express-rate-limit', atMost: 1 / 2 },
  { name: 'fastify', title: 'Fastify', peer: '@fastify/rate-limit', atMost: 1 / 3 },
];

export default async function* (): AsyncGenerator<Row> {
  const shots = Array.from({ length: KEYS }, (_, index) => ({ path: '/api', headers: { 'x-user': `user-${index}` } }));
  for (const { name, title, peer, atMost } of FRAMEWORKS) {
    const rates = await race([name, `${name} weirgate`, `${name} peer`], shots, name);
    const [ours, theirs] = [rates[`${name} weirgate`], rates[`${name} peer`]].map((own) => {
      const added = median(own.map((rate, round) => 1e6 / rate - 1e6 / rates[name][round]));
      return { added, text: `+${added.toFixed(1)} µs (${perSecond(median(own))})` };
    });
    yield {
      work: `${title} + Redis, time added to a request (bare: ${perSecond(median(rates[name]))})`,
      weirgate: ours.text,
      peer: `${peer} ${theirs.text}`,
      ratio: ours.added / theirs.added,
      target: { atMost },
    };
  }
}
