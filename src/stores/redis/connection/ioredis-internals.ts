// All that the store uses of ioredis beyond its documented interface. package.json pins the version, and
// test/engine/private-apis.test.ts fails if any of this changes.
import { Command, type Redis } from 'ioredis';

/** A command that is already in Redis's protocol. ioredis takes longer to encode a long one than Redis takes to run it. */
export class EncodedCommand extends Command {
  private readonly bytes: Buffer;

  constructor(name: string, bytes: Buffer) {
    super(name);
    this.bytes = bytes;
  }

  override toWritable(): Buffer {
    return this.bytes;
  }
}

export function sendCommand(client: Redis, command: Command): Promise<unknown> {
  return client.sendCommand(command) as Promise<unknown>;
}

/** Has all that `send` writes to each of the clients leave in one system call. */
export function inOneWrite(clients: readonly Redis[], send: () => void): void {
  const sockets = clients.map(({ stream }) => stream);
  for (const socket of sockets) socket?.cork();
  send();
  for (const socket of sockets) socket?.uncork();
}
