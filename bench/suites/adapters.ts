// The other adapters, and the features of a policy, each against its framework with no limiter.
import { execFileSync } from 'node:child_process';
import { median, medians, perSecond, type Row } from '../harness.ts';
import { race } from '../http/race.ts';
import { KEYS } from '../http/workload.js';

const FEATURES = ['credential', 'plans', 'refund', 'concurrency', 'shadow'];
const shots = Array.from({ length: KEYS }, (_, index) => ({ path: '/api', headers: { 'x-user': `user-${index}` } }));

async function* served(framework: string, variants: string[]): AsyncIterable<Row> {
  const names = variants.map((variant) => `${framework} ${variant}`);
  const rates = await race([framework, ...names], shots, [framework], 'adapters.js');
  for (const name of names) {
    const [own, bare] = [median(rates[name]), median(rates[framework])];
    yield {
      work: name.replaceAll(' ', ', '),
      weirgate: perSecond(own),
      peer: `bare ${perSecond(bare)}`,
      ratio: own / bare,
    };
  }
}

async function startUp(): Promise<Row> {
  const timed = (args: string[]) => async () => {
    const start = performance.now();
    execFileSync(process.execPath, args);
    return performance.now() - start;
  };
  const { cli, node } = await medians({
    cli: timed(['dist/cli/main.js', 'validate', 'examples/json-api.yaml']),
    node: timed(['-e', '']),
  });
  return {
    work: '`weirgate validate`, start to end',
    weirgate: `${cli.toFixed(0)} ms`,
    peer: `Node alone ${node.toFixed(0)} ms`,
    ratio: cli / node,
  };
}

export default async function* (): AsyncIterable<Row> {
  for (const framework of ['koa', 'hono', 'fetch', 'nest']) yield* served(framework, ['memory', 'Redis']);
  yield* served(
    'node',
    ['memory', 'Redis'].flatMap((store) => [store, ...FEATURES.map((feature) => `${store} ${feature}`)]),
  );
  yield await startUp();
}
