// The packed package beside rate-limiter-flexible with ioredis, each installed into an empty project.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installedSize, newProject, pack, run } from '../../test/support/packed.ts';
import { alternate, median, type Row } from '../harness.ts';

const PEER = ['rate-limiter-flexible', 'ioredis'];
const MAX_BYTES = 10e6;

/** A process starts in little time, which varies much. */
const RUNS_PER_ROUND = 7;

interface Times {
  elapsed: number;
  cpu: number;
}

function inUse(name: string) {
  const { version } = JSON.parse(readFileSync(`node_modules/${name}/package.json`, 'utf8'));
  return `${name}@${version}`;
}

/** Times the loading of `modules` in new processes, in milliseconds. */
function loading(project: string, modules: string[], way: 'import' | 'require') {
  const file = way === 'import' ? 'load.mjs' : 'load.cjs';
  const load = way === 'import' ? 'await import' : 'require';
  const program = `
    const [startedAt, usage] = [performance.now(), process.cpuUsage()];
    for (const name of process.argv.slice(2)) ${load}(name);
    const [elapsed, { user, system }] = [performance.now() - startedAt, process.cpuUsage(usage)];
    console.log(JSON.stringify({ elapsed, cpu: (user + system) / 1000 }));`;
  writeFileSync(join(project, file), program);
  return async (): Promise<Times> => JSON.parse(run(project, process.execPath, file, ...modules));
}

async function* race(work: string, contenders: Record<'own' | 'peer', () => Promise<Times>>, target?: Row['target']) {
  const rounds: Record<string, Times[]>[] = [];
  while (rounds.length < RUNS_PER_ROUND) rounds.push(await alternate(contenders));
  for (const [measure, label] of [['elapsed', ''] as const, ['cpu', ', CPU time'] as const]) {
    const [own, peer] = ['own', 'peer'].map((name) =>
      median(rounds.flatMap((round) => round[name].map((times) => times[measure]))),
    );
    const figures = { weirgate: `${own.toFixed(0)} ms`, peer: `${peer.toFixed(0)} ms rate-limiter-flexible` };
    yield { work: work + label, ...figures, ratio: own / peer, target };
  }
}

export default async function* (): AsyncIterable<Row> {
  const scratch = mkdtempSync(join(tmpdir(), 'weirgate-bench-'));
  try {
    const own = newProject(join(scratch, 'own'), pack(scratch));
    const peer = newProject(join(scratch, 'peer'), ...PEER.map(inUse));

    const [ownSize, peerSize] = [installedSize(own), installedSize(peer)];
    const megabytes = (bytes: number) => `${(bytes / 1e6).toFixed(1)} MB`;
    for (const [measure, label] of [['files', 'files'] as const, ['onDisk', 'disk blocks'] as const]) {
      yield {
        work: `Installed with dependencies, ${label}`,
        weirgate: megabytes(ownSize[measure]),
        peer: `${megabytes(peerSize[measure])} ${PEER.join(' and ')}`,
        ratio: ownSize[measure] / peerSize[measure],
        target: measure === 'files' ? { atMost: MAX_BYTES / peerSize.files } : undefined,
      };
    }

    for (const way of ['import', 'require'] as const) {
      const contenders = {
        own: loading(own, ['weirgate/express', 'weirgate/redis'], way),
        peer: loading(peer, PEER, way),
      };
      yield* race(`\`${way}\` for Express and Redis`, contenders, way === 'import' ? { atMost: 1 } : undefined);
    }
    yield* race('`import` of a limiter in memory', {
      own: loading(own, ['weirgate'], 'import'),
      peer: loading(peer, [PEER[0]], 'import'),
    });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
