import { useTopology } from '../support/dashboard.ts';

useTopology('cluster');
await import('./dashboard.test.ts');
await import('./dashboard-actions.test.ts');
