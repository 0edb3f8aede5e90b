import { join } from 'node:path';
import { defineConfig, type Plugin } from 'vitest/config';

const shared = { globalSetup: 'test/support/global-setup.ts', hookTimeout: 60_000 };

const OLDEST = join(import.meta.dirname, 'test/deployments/oldest');

/** Has the tests, and the adapters, load each framework from the folder with its lowest version. */
const oldestFrameworks: Plugin = {
  name: 'oldest-frameworks',
  enforce: 'pre',
  resolveId(id) {
    if (!/^(express4?|fastify|koa|rxjs|reflect-metadata|@fastify\/cors|@nestjs\/.+|hono(\/.+)?)$/.test(id)) return null;
    return this.resolve(id.replace('express4', 'express'), join(OLDEST, 'package.json'));
  },
};

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          ...shared,
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/e2e/**', 'test/deployments/**'],
          testTimeout: 30_000,
        },
      },
      {
        plugins: [oldestFrameworks],
        test: {
          name: 'oldest',
          globalSetup: 'test/deployments/install.ts',
          include: ['test/http/{conformance,routes}.test.ts', 'test/deployments/oldest/*.test.ts'],
          testTimeout: 30_000,
        },
      },
      {
        test: {
          ...shared,
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          testTimeout: 120_000,
          fileParallelism: false,
        },
      },
    ],
  },
});
