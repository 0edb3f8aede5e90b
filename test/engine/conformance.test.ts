import { stores } from '../support/stores.ts';
import { describeConformance } from './conformance.ts';

for (const [name, open] of stores) describeConformance(name, open);
