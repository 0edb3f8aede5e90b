import { basename, dirname, join, relative, sep } from 'node:path';

/** The ways in which a module names a file by its own place, each with what the path starts from. */
const FORMS = [
  { pattern: /new URL\('([^']+)', import\.meta\.url\)/g, baseOf: dirname },
  { pattern: /createRequire\(import\.meta\.url\)\('([^']+)'\)/g, baseOf: dirname },
  { pattern: /join\(fileURLToPath\(import\.meta\.url\), '([^']+)'\)/g, baseOf: (file) => file },
];

/** Asks whether a user's bundler has left the module a place at all. */
const TEST_OF_PLACE = 'import.meta.url?.';

/** All chunks are in one folder, which is as deep for either format. */
const A_CHUNK = 'dist/esm/chunk.js';

/**
 * Keeps paths right that a module gives from its own place, as in `new URL('worker.js', import.meta.url)`. A script that
 * is named so gets bundled too. Any other use of `import.meta` would change its meaning, so it stops the build.
 */
export function ownFiles() {
  function bundleScript(context, path) {
    const fileName = `${basename(dirname(path))}-${basename(path)}`;
    context.emitFile({ type: 'chunk', id: path, fileName });
    return join(dirname(A_CHUNK), fileName);
  }

  function handler(source, id) {
    const rest = FORMS.reduce((code, { pattern }) => code.replace(pattern, ''), source.replaceAll(TEST_OF_PLACE, ''));
    if (rest.includes('import.meta'))
      this.error(`Write new URL('path', import.meta.url), which the bundle can follow.`);
    let code = source;
    for (const { pattern, baseOf } of FORMS) {
      code = code.replace(pattern, (reference, path) => {
        const named = join(baseOf(id), path);
        const target = path.endsWith('.js') ? bundleScript(this, named) : named;
        const fromChunk = relative(baseOf(A_CHUNK), target).replaceAll(sep, '/');
        return reference.replace(`'${path}'`, `'${fromChunk}${path.endsWith('/') ? '/' : ''}'`);
      });
    }
    return code;
  }

  return {
    name: 'own-files',
    transform: { filter: { id: { exclude: /rolldown.runtime/ }, code: 'import.meta' }, handler },
  };
}
