// Each feature through the middleware and the gateway, on both stores, against one plain rule. Every request is the same
// call to a model, with a JWT and a body of 1 KB.
import { SignJWT } from 'jose';
import { isChosen, median, perSecond, type Row } from '../harness.ts';
import { race } from '../http/race.ts';
import { JWT_SECRET, KEYS } from '../http/workload.js';
import { forkServer } from '../wrk.ts';

const FEATURES = {
  plans: 'a stored plan for each key',
  jwt: '`key: jwt:sub`',
  body: '`key: body:user`',
  llm: 'a second rule with `cost: llm`',
  distinct: 'a second rule with `distinct`',
  overload: '`overload: true`',
  feed: 'a feed of 50,000 addresses',
  stateFile: 'a state file',
};

async function shotOf(user: string) {
  const token = await new SignJWT({ sub: user }).setProtectedHeader({ alg: 'HS256' }).sign(Buffer.from(JWT_SECRET));
  return {
    path: '/v1/chat/completions',
    method: 'POST',
    headers: { 'x-user': user, authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify({ model: 'm', user, max_tokens: 100, messages: [{ content: 'word '.repeat(200) }] }),
  };
}

export default async function* (): AsyncIterable<Row> {
  const shots = await Promise.all(Array.from({ length: KEYS }, (_, index) => shotOf(`user-${index}`)));
  const upstream = await forkServer(new URL('../http/features.js', import.meta.url), 'upstream');
  process.env.UPSTREAM = upstream.url;
  try {
    for (const plain of ['middleware memory', 'middleware Redis', 'gateway memory', 'gateway Redis'].filter(isChosen)) {
      const features = Object.entries(FEATURES).filter(([name]) => name !== 'stateFile' || plain.endsWith('memory'));
      const rates = await race([plain, ...features.map(([name]) => `${plain} ${name}`)], shots, [], 'features.js');
      for (const [name, label] of features) {
        const [own, base] = [median(rates[`${plain} ${name}`]), median(rates[plain])];
        const figures = { weirgate: perSecond(own), peer: `one rule ${perSecond(base)}` };
        yield { work: `${plain.replace(' ', ', ')}, ${label}`, ...figures, ratio: own / base };
      }
    }
  } finally {
    upstream.child.kill();
  }
}
