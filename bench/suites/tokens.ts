import { SignJWT } from 'jose';
import { createPolicy } from '../../dist/adapters/shared/mount.js';
import { UsageReader } from '../../dist/llm.js';
import { medians, perSecond, type Row } from '../harness.ts';
import { JWT_SECRET } from '../http/workload.js';

const USERS = 2000;

interface Shot {
  headers: Record<string, string>;
  bytes?: Buffer;
}

/** Requests a second through a policy in memory, with no server. */
function throughPolicy(options: object, shots: Shot[]) {
  const policy = createPolicy<Shot>(
    { limit: '1000000000000/1m', ...options },
    {
      method: () => 'POST',
      target: () => '/v1/chat/completions',
      header: ({ headers }, name) => headers[name],
      body: ({ bytes }) => ({ bytes: bytes!, isWhole: true }),
      peer: () => '192.0.2.1',
    },
  );
  return async () => {
    if ('jwt' in options) for (const shot of shots) await policy.evaluate(shot);
    const start = performance.now();
    let count = 0;
    while (performance.now() - start < 200) {
      const answer = await policy.evaluate(shots[count++ % shots.length]);
      if (!answer.allowed) throw new Error('a request was refused');
      if (answer.needsFinish) answer.finish({ status: 200, aborted: false });
    }
    return (1000 * count) / (performance.now() - start);
  };
}

function bytesPerSecond(text: string, read: (bytes: Buffer) => unknown) {
  const bytes = Buffer.from(text);
  return async () => {
    const start = performance.now();
    if (read(bytes) !== 7) throw new Error('the usage was misread');
    return (1000 * bytes.length) / (performance.now() - start);
  };
}

export default async function* (): AsyncGenerator<Row> {
  const sign = (sub: string) => new SignJWT({ sub }).setProtectedHeader({ alg: 'HS256' }).sign(Buffer.from(JWT_SECRET));
  const users = await Promise.all(
    Array.from({ length: USERS }, async (_, user) => ({
      authorization: `Bearer ${await sign(`${user}`)}`,
      'content-type': 'application/json',
    })),
  );
  const asking = (size: number) => {
    const bytes = Buffer.from(
      JSON.stringify({ model: 'm', user: 'a', messages: [{ content: 'word '.repeat(size / 5) }] }),
    );
    return users.map((headers) => ({ headers, bytes }));
  };
  const { bearer, ...rates } = await medians({
    bearer: throughPolicy({ key: 'bearer' }, asking(0)),
    '`jwt:sub`, 2,000 tokens in use': throughPolicy({ key: 'jwt:sub', jwt: { secret: JWT_SECRET } }, asking(0)),
    '`body:user`, 1 KB': throughPolicy({ key: 'body:user' }, asking(1e3)),
    '`body:user`, 1 MB': throughPolicy({ key: 'body:user' }, asking(1e6)),
    '`cost: llm`, a prompt of 1 KB': throughPolicy({ key: 'bearer', cost: 'llm' }, asking(1e3)),
    '`cost: llm`, a prompt of 1 MB': throughPolicy({ key: 'bearer', cost: 'llm' }, asking(1e6)),
  });
  for (const [work, rate] of Object.entries(rates))
    yield {
      work: `A policy alone, ${work}`,
      weirgate: perSecond(rate),
      peer: `\`bearer\` ${perSecond(bearer)}`,
      ratio: rate / bearer,
    };

  const usage = '{"usage":{"total_tokens":7}}';
  const bodies = {
    'a stream of 100,000 events': [
      'text/event-stream',
      `${'data: {"id":"a","choices":[{"delta":{"content":"word"}}],"usage":null}\n\n'.repeat(1e5)}data: ${usage}\n\n`,
    ],
    '10 MB of embeddings': ['application/json', `{"data":[${'-0.0123456,'.repeat(1e6)}0],${usage.slice(1)}`],
  };
  for (const [work, [type, text]] of Object.entries(bodies)) {
    const { own, parsed } = await medians({
      own: bytesPerSecond(text, (bytes) => new UsageReader(type).write(bytes).usage?.total),
      parsed: bytesPerSecond(
        text,
        (bytes) =>
          bytes
            .toString()
            .trim()
            .split('\n\n')
            .map((event) => JSON.parse(event.replace('data: ', '')))
            .at(-1).usage.total_tokens,
      ),
    });
    const megabytes = (rate: number) => `${(rate / 1e6).toFixed(0)} MB/s`;
    yield {
      work: `Reading the usage of ${work}`,
      weirgate: megabytes(own),
      peer: `JSON.parse ${megabytes(parsed)}`,
      ratio: own / parsed,
    };
  }
}
