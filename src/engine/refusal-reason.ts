export type RefusalReason = 'limited' | 'banned' | 'too-costly' | 'unavailable';
