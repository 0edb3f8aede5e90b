import { readFileSync } from 'node:fs';
import { run } from './packed.ts';

const CHUNKS = new URL('../../dist/chunks.json', import.meta.url);

/** A package's name, or the folder of src that a module comes from. */
function partOf(path: string) {
  return (/.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path) ?? /^dist\/((?:stores\/)?[\w-]+)/.exec(path))![1];
}

/** The packages, and the folders of src, whose code is read when a new process in `project` imports `entry`. */
export function loadedBy(project: string, entry: string) {
  // The debugger is told of every script that is compiled, of either format.
  const program = `
    const session = new (require('node:inspector').Session)();
    session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => console.log(params.url));
    session.post('Debugger.enable');
    import('${entry}');`;
  const urls = run(project, process.execPath, '-e', program).split('\n');
  const modulesByChunk: Record<string, string[]> = JSON.parse(readFileSync(CHUNKS, 'utf8'));
  const paths = urls
    .filter((url) => url.includes('/node_modules/'))
    .flatMap((url) => (partOf(url) === 'weirgate' ? modulesByChunk[url.split('/node_modules/weirgate/')[1]] : url));
  return [...new Set(paths.map(partOf))];
}
