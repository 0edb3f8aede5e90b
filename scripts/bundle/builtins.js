import { isBuiltin } from 'node:module';

/**
 * Bundled CommonJS libraries `require` Node's modules, and an ES module has no `require`. `createRequire` needs
 * `import.meta.url`, which is lost when a user bundles to CommonJS. `process.getBuiltinModule` works in both.
 */
export function builtinsWithoutRequire() {
  return {
    name: 'builtins-without-require',
    transform: {
      filter: { id: /node_modules.*\.c?js$/, code: 'require(' },
      handler: (code) =>
        code.replace(/(?<![.\w])require\((['"])([\w:/]+)\1\)/g, (call, _, name) =>
          name.startsWith('node:') || isBuiltin(name) ? `globalThis.process.getBuiltinModule('${name}')` : call,
        ),
    },
  };
}
