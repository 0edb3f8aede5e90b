import { unwatchFile, watchFile } from 'node:fs';
import { parseConfig } from './config/load.ts';
import { readConfigFile } from './config/yaml-file.ts';
import type { Server } from './server.ts';

/** Polling sees what events miss: a swapped symlink, as in Kubernetes, and a file on a mounted volume. */
const POLL_MS = 100;

/** A file is read once it has stopped changing for this long, so that a half-written one is not taken up. */
const QUIET_MS = 250;

/** Keeps a server's rules in step with its config file. */
export class Reloader {
  private readonly server: Server;
  private readonly file: string;
  private readonly timer: NodeJS.Timeout;
  private lastText: string | undefined;

  /** `text` is what the server was started with. */
  constructor(server: Server, file: string, text: string) {
    this.server = server;
    this.file = file;
    this.lastText = text;
    this.timer = setTimeout(() => this.reload(false), QUIET_MS);
    watchFile(file, { interval: POLL_MS }, this.onChange);
  }

  /** Never throws: a file that cannot be applied is logged, and the old rules stay. */
  reload(evenIfUnchanged: boolean): void {
    const { server, file, lastText } = this;
    try {
      this.lastText = undefined;
      const text = (this.lastText = readConfigFile(file));
      if (text === lastText && !evenIfUnchanged) return;
      const sections = server.reload(parseConfig(text, { file }));
      server.monitor.reloaded('applied');
      server.log.info({ file, rules: server.policy?.rules.length ?? 0 }, 'rules reloaded');
      if (sections.length > 0)
        server.log.warn({ sections }, 'these sections changed, and take effect only at a restart');
    } catch (error) {
      server.monitor.reloaded('refused');
      server.log.error({ file, mistakes: (error as Error).message.split('\n') }, 'reload refused; the old rules stay');
    }
  }

  stop(): void {
    unwatchFile(this.file, this.onChange);
    clearTimeout(this.timer);
  }

  private readonly onChange = (): void => void this.timer.refresh();
}
