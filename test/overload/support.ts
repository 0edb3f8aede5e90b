import type { AdmissionControl } from '../../src/overload/admission-control.ts';

/** Puts a fixed limit in place of the estimate, and gives the outcomes that it is told of. */
export function holdAt(control: AdmissionControl, limit: number) {
  const failures: boolean[] = [];
  const onSample = (...sample: unknown[]) => failures.push(sample[4] as boolean);
  Object.assign(control.estimate, { limit, onSample, onTick() {} });
  return failures;
}
