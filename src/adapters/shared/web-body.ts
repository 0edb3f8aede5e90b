import { type Body, bodyWaitMs } from '../../http/request.ts';

/** Reads a copy of the body until it is whole, too long or too slow. */
export async function peekWebBody(request: Request, maxBytes: number): Promise<Body> {
  const reader = request.clone().body?.getReader();
  const chunks: Uint8Array[] = [];
  let isCut = false;
  const cut = (): void => {
    isCut = true;
    reader?.cancel().catch(() => {});
  };
  const timer = setTimeout(cut, bodyWaitMs(maxBytes));
  for (let size = 0; reader && !isCut;) {
    const chunk = await reader.read().then(({ value }) => value as Uint8Array | undefined, cut);
    if (!chunk) break;
    chunks.push(chunk);
    if ((size += chunk.length) > maxBytes) cut();
  }
  clearTimeout(timer);
  return { bytes: Buffer.concat(chunks), isWhole: !isCut };
}
