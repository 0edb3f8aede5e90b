import { unwatchFile, watchFile } from 'node:fs';
import type { Logger } from 'pino';
import { countRules, parseConfig } from './config/load.ts';
import { readConfigFile } from './config/yaml-file.ts';
import type { Service } from './service.ts';

/** Polling sees what events miss: a swapped symlink, as in Kubernetes, and a file on a mounted volume. */
const POLL_MS = 100;

/** A file is read once it has stopped changing for this long, so that a half-written one is not taken up. */
const QUIET_MS = 250;

/** Keeps a server's rules in step with its config file. */
export class Reloader {
  private readonly timer: NodeJS.Timeout;
  private lastText: string | undefined;

  /** `text` is what the server was started with. */
  constructor(
    private readonly service: Service,
    private readonly file: string,
    text: string,
    private readonly log: Logger,
  ) {
    this.lastText = text;
    this.timer = setTimeout(() => this.reload(false), QUIET_MS);
    watchFile(file, { interval: POLL_MS }, this.onChange);
  }

  /** Never throws: a file that cannot be applied is logged, and the old rules stay. */
  reload(evenIfUnchanged: boolean): void {
    const { service, file, lastText, log } = this;
    try {
      this.lastText = undefined;
      const text = (this.lastText = readConfigFile(file));
      if (text === lastText && !evenIfUnchanged) return;
      const config = parseConfig(text, { file });
      const sections = service.reload(config, text);
      service.noteReload('applied');
      log.info({ file, rules: countRules(config) }, 'rules reloaded');
      if (sections.length > 0) log.warn({ sections }, 'these sections changed, and take effect only at a restart');
    } catch (error) {
      service.noteReload('refused');
      log.error({ file, mistakes: (error as Error).message.split('\n') }, 'reload refused; the old rules stay');
    }
  }

  stop(): void {
    unwatchFile(this.file, this.onChange);
    clearTimeout(this.timer);
  }

  private readonly onChange = (): void => void this.timer.refresh();
}
