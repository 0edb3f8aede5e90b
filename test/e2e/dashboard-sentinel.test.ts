import { useTopology } from '../support/dashboard.ts';

useTopology('sentinel');
await import('./dashboard.test.ts');
await import('./dashboard-actions.test.ts');
