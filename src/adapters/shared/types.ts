export type { Decision } from '../../core/decision.ts';
export type { PolicyControls, SubjectOptions } from '../../http/controls.ts';
export type {
  HeaderDialect,
  Match,
  PolicyOptions,
  PolicyRuleOptions,
  Problem,
  Refusal,
  RulesOptions,
} from '../../http/options.ts';
