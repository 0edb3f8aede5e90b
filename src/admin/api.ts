// The admin API as its callers see it. The command line and the dashboard both use it through `AdminApi`.
import { CLIENT_METHODS, type ClientApi } from './api/clients.ts';
import { HISTORY_METHODS, type HistoryApi } from './api/history.ts';
import { IMPORT_METHODS, type ImportApi } from './api/imports.ts';
import { TRAFFIC_METHODS, type TrafficApi } from './api/traffic.ts';

export type * from './api/clients.ts';
export * from './api/history.ts';
export * from './api/imports.ts';
export * from './api/traffic.ts';

export interface AdminApi extends TrafficApi, ClientApi, ImportApi, HistoryApi {}

/** Each operation is at `/api/NAME`. */
export const METHODS: Record<keyof AdminApi, 'GET' | 'POST'> = {
  ...TRAFFIC_METHODS,
  ...CLIENT_METHODS,
  ...IMPORT_METHODS,
  ...HISTORY_METHODS,
};
