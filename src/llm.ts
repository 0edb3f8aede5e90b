export { estimateTokens, type TokenEstimate } from './llm/estimate.ts';
export { readUsage, type TokenUsage, UsageReader } from './llm/usage.ts';
