import { basename, dirname, relative, resolve, sep } from 'node:path';

const FILE_REFERENCE =
  /new URL\('([^']+)', import\.meta\.url\)|createRequire\(import\.meta\.url\)\('([^']+)'\)|import\.meta/g;

/**
 * Keeps paths right that a module gives from its own place, as in `new URL('worker.js', import.meta.url)`. A script that
 * is named so gets bundled too. Any other use of `import.meta` would change its meaning, so it stops the build.
 */
export function ownFiles() {
  return {
    name: 'own-files',
    transform: {
      filter: { id: { exclude: /rolldown.runtime/ }, code: 'import.meta' },
      handler(code, id) {
        return code.replace(FILE_REFERENCE, (reference, url, required) => {
          const path = url ?? required;
          if (!path) this.error(`${id}: write new URL('path', import.meta.url), which the bundle can follow.`);
          const target = resolve(dirname(id), path);
          if (!path.endsWith('.js')) {
            const fromBundle = relative('dist/esm', target).replaceAll(sep, '/');
            return reference.replace(path, path.endsWith('/') ? `${fromBundle}/` : fromBundle);
          }
          const fileName = `${basename(dirname(target))}-${basename(target)}`;
          this.emitFile({ type: 'chunk', id: target, fileName });
          return reference.replace(path, fileName);
        });
      },
    },
  };
}
