export type { Decision } from '../../engine/verdict.ts';
export type {
  Match,
  OverloadOptions,
  PolicyOptions,
  PolicyRuleOptions,
  Problem,
  Refusal,
  RulesOptions,
} from '../../http/options.ts';
export type { HeaderDialect } from '../../options/policy.ts';
export type { PolicyControls, SubjectOptions } from '../../policy/controls.ts';
export type { Mounted } from './mount.ts';
