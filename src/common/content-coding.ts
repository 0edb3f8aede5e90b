import type { Transform } from 'node:stream';
import { brotliDecompressSync, constants, createBrotliDecompress, createUnzip, unzipSync } from 'node:zlib';

const ZLIB = /^((x-)?gzip|deflate)$/;

const nameOf = (coding: unknown): string => (typeof coding === 'string' ? coding.trim().toLowerCase() : '');

export function isEncoded(coding: unknown): boolean {
  return !['', 'identity'].includes(nameOf(coding));
}

export function canDecode(coding: unknown): boolean {
  return ZLIB.test(nameOf(coding)) || nameOf(coding) === 'br';
}

/** Gives what it has of a stream that is cut short. Undefined if there is no coding, or none that is known. */
export function decoderFor(coding: unknown): Transform | undefined {
  if (!canDecode(coding)) return undefined;
  return nameOf(coding) === 'br'
    ? createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })
    : createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
}

/** Throws if the bytes are not in that coding, or come to more than `maxOutputLength`. */
export function decode(bytes: Buffer, coding: unknown, maxOutputLength: number): Buffer {
  if (!isEncoded(coding)) return bytes;
  return (nameOf(coding) === 'br' ? brotliDecompressSync : unzipSync)(bytes, { maxOutputLength });
}
