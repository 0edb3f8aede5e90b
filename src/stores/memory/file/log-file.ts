// A file of JSON lines behind a header of fixed length. The header says how much of the rest has been committed, and
// holds its checksum. So what a crash leaves half written can be told from damage.
import { closeSync, constants, fdatasync, openSync, readFileSync, write } from 'node:fs';
import { open, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { crc32 } from 'node:zlib';
import { WeirgateError } from '../../../common/errors.ts';

const FORMAT = 1;
const HEADER = /^weirgate-state (\d+) (?:(\d{15}) (\d{15}) (\d{10})\n)?/;

const writeAt = promisify(write);
const flush = promisify(fdatasync);

/** How far a file has got. */
export interface Extent {
  /** The bytes of its lines. */
  length: number;
  /** How many of those it had when it was made. */
  firstLength: number;
  checksum: number;
}

function headerOf({ length, firstLength, checksum }: Extent): Buffer {
  const padded = (value: number, digits: number): string => String(value).padStart(digits, '0');
  return Buffer.from(
    `weirgate-state ${FORMAT} ${padded(length, 15)} ${padded(firstLength, 15)} ${padded(checksum, 10)}\n`,
  );
}

const EMPTY: Extent = { length: 0, firstLength: 0, checksum: 0 };
const HEADER_LENGTH = headerOf(EMPTY).length;

export class DamagedFile extends Error {}

function* recordsIn(lines: Buffer): Generator {
  for (let start = 0; start < lines.length;) {
    const end = lines.indexOf('\n', start);
    yield JSON.parse(lines.toString('utf8', start, end));
    start = end + 1;
  }
}

/** Undefined if there is no file, or an empty one. Throws a `DamagedFile` before any of such a file is given out. */
export function readLogFile(path: string): { extent: Extent; records: Iterable<unknown> } | undefined {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
  if (bytes.length === 0) return undefined;
  const [format, length, firstLength, checksum] = (HEADER.exec(bytes.toString('latin1', 0, 100)) ?? [])
    .slice(1)
    .map(Number);
  if (format > FORMAT) {
    const problem = `${path} has format ${format}, from a later version of weirgate. Use that version, or move the file away.`;
    throw new WeirgateError('INVALID_OPTION', problem, ['stateFile']);
  }
  if (format !== FORMAT || Number.isNaN(length)) throw new DamagedFile('it does not begin as a state file does');
  const lines = bytes.subarray(HEADER_LENGTH, HEADER_LENGTH + length);
  if (lines.length < length) throw new DamagedFile('its end is missing');
  if (crc32(lines) !== checksum) throw new DamagedFile('its checksum is wrong');
  return { extent: { length, firstLength, checksum }, records: recordsIn(lines) };
}

/** Its methods must not overlap. After one has failed, it is good only for `close`. */
export class LogFile {
  readonly extent: Extent;
  private readonly descriptor: number;
  private committed: number;

  /** Without `extent`, the file is made anew. It holds secrets and clients' keys, so only its owner may read it. */
  constructor(
    private readonly path: string,
    extent?: Extent,
  ) {
    this.descriptor = openSync(path, extent ? constants.O_WRONLY : 'w', 0o600);
    this.extent = { ...(extent ?? EMPTY) };
    this.committed = extent?.length ?? -1;
  }

  async append(lines: Buffer): Promise<void> {
    await this.write(lines, HEADER_LENGTH + this.extent.length);
    this.extent.length += lines.length;
    this.extent.checksum = crc32(lines, this.extent.checksum);
  }

  /** The lines reach the disk before the header that counts them. */
  async commit(): Promise<void> {
    if (this.committed === this.extent.length) return;
    await flush(this.descriptor);
    await this.write(headerOf(this.extent), 0);
    await flush(this.descriptor);
    this.committed = this.extent.length;
  }

  /** Commits a new file, and puts it in the place of another at one stroke. */
  async replace(path: string): Promise<void> {
    this.extent.firstLength = this.extent.length;
    await this.commit();
    await rename(this.path, path);
    // Windows cannot flush a folder.
    if (process.platform === 'win32') return;
    const folder = await open(dirname(path));
    await folder.sync().finally(() => folder.close());
  }

  close(): void {
    closeSync(this.descriptor);
  }

  private async write(bytes: Buffer, position: number): Promise<void> {
    for (let done = 0; done < bytes.length;)
      done += (await writeAt(this.descriptor, bytes, done, bytes.length - done, position + done)).bytesWritten;
  }
}
