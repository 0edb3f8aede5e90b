// All that the server uses of node:http beyond its documented interface. test/server/private-apis.test.ts fails on a
// version of Node in which any of this has changed.
import { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** A class of request that Node treats as an upgrade only if `accepts` agrees. It serves any other as a plain request. */
export function upgradingOnly(accepts: (request: IncomingMessage) => boolean): typeof IncomingMessage {
  return class extends IncomingMessage {
    declare private offersUpgrade: boolean;

    get upgrade(): boolean {
      return this.offersUpgrade && accepts(this);
    }

    set upgrade(offersUpgrade: boolean) {
      this.offersUpgrade = offersUpgrade;
    }
  };
}

export function isUpgrade(request: IncomingMessage): boolean {
  return (request as IncomingMessage & { upgrade: boolean }).upgrade;
}

/** A response on the bare socket of an upgrade. Undefined if the socket is still in use for an earlier response. */
export function responseOn(request: IncomingMessage, socket: Socket): ServerResponse | undefined {
  const response = new ServerResponse(request);
  try {
    response.assignSocket(socket);
  } catch {
    return undefined;
  }
  socket.on('drain', () => response.emit('drain'));
  return response;
}

/** Has the connection closed after this response, whatever headers it is then given. */
export function closeAfter(response: ServerResponse): void {
  response.shouldKeepAlive = false;
}
