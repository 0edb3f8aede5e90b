import { tooMany, unreadable } from './findings.ts';

export interface JsonDocument {
  /** Where it starts. */
  readonly line: number;
  readonly value: unknown;
}

const MAX_DEPTH = 32;
const MAX_CONTAINERS = 2_000_000;

function parse(json: string, line: number): JsonDocument {
  try {
    return { line, value: JSON.parse(json) };
  } catch (error) {
    // The rest of the parser's message quotes the file.
    const [, position] =
      / JSON at position (\d+)(?: \(line \d+ column \d+\))?$/.exec((error as SyntaxError).message) ?? [];
    const where = position === undefined ? '' : ` at its character ${Number(position) + 1}`;
    throw unreadable(`nothing was imported: the JSON that starts on line ${line} is not valid${where}`);
  }
}

/**
 * The documents that follow each other in `text`: one for a JSON file, and many for JSON Lines. Each is measured before
 * it is parsed, since `JSON.parse` has no limits of its own.
 */
export function* jsonDocuments(text: string, firstLine: number): Generator<JsonDocument> {
  let [line, depth, containers] = [firstLine, 0, 0];
  let [start, startLine, inString] = [-1, firstLine, false];
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '\n' || (character === '\r' && text[index + 1] !== '\n')) line++;
    if (start < 0) {
      if (/\s/.test(character)) continue;
      [start, startLine] = [index, line];
    }
    if (inString) {
      if (character === '\\') index++;
      else inString = character !== '"';
    } else if (character === '"') {
      inString = true;
    } else if (character === '{' || character === '[') {
      if (++depth > MAX_DEPTH) throw tooMany(MAX_DEPTH, 'levels of nesting');
      if (++containers > MAX_CONTAINERS) throw tooMany(MAX_CONTAINERS, 'JSON objects and arrays');
    } else if ((character === '}' || character === ']') && --depth <= 0) {
      yield parse(text.slice(start, index + 1), startLine);
      start = -1;
    }
  }
  if (start >= 0) yield parse(text.slice(start), startLine);
}
