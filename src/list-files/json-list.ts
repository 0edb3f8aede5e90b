// Reads the addresses out of JSON by its shape, so that it needs to know no publisher's field names. It finds no keys.
import { type FieldName, listNamedBy, readFieldName } from './field-names.ts';
import { type Findings, type ListName, notAnAddress, type Place, unreadable } from './findings.ts';
import { jsonDocuments } from './json-documents.ts';
import { parseSpan } from './notation.ts';
import { plainName, quoted } from './quoting.ts';
import { type Field, holdsAddress, readRecord, unnamed } from './record.ts';

type JsonObject = Record<string, unknown>;

/** An object with the objects inside it, which qualify their fields: `source.ip` is not plainly `ip`. */
interface Flattened {
  readonly fields: Field[];
  /** Arrays, and objects that are keyed by address. */
  readonly collections: { path: string; name: string; items: unknown[] }[];
}

/** Such as the `deleted` of CrowdSec's stream. */
const LEFT_OUT = /^(?:deleted|removed|expired|excluded?|exceptions)$/i;
const MAX_NAMES_KEPT = 10_000;
const MAX_KEY_SHOWN = 40;

function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function isScalar(value: unknown): value is string | number | boolean {
  return typeof value !== 'object';
}

function isAddress(value: unknown): boolean {
  return typeof value === 'string' && holdsAddress(value.trim());
}

function isFailure({ error, errors, success }: JsonObject): boolean {
  return success === false || [error, errors].some((value) => (Array.isArray(value) ? value.length > 0 : value));
}

/** Inside a line of JSON Lines, the line is exact enough. */
function within(place: Place, step: string | number): Place {
  if (typeof place === 'number') return place;
  if (typeof step === 'number') return `${place}[${step}]`;
  const path = step.split('.').map(plainName).join('.');
  return place === '' ? path : `${place}.${path}`;
}

class JsonReader {
  /** Records repeat their names, and a name is slow to read. */
  private readonly names = new Map<string, FieldName>();

  constructor(private readonly findings: Findings) {}

  /** `isRecord` is false for the object around a whole document, whose own fields may only describe the list. */
  read(value: unknown, place: Place, isRecord: boolean, list?: ListName): void {
    if (isObject(value)) this.readObject(value, place, isRecord, list);
    else if (!Array.isArray(value)) return;
    else if (isRecord && value.every((item) => item === null || isScalar(item))) {
      readRecord(value.map(String).map(unnamed), place, this.findings, list);
    } else this.readItems(value, place, list);
  }

  private readItems(items: unknown[], place: Place, list: ListName | undefined): void {
    // Documents such as GitHub's also have arrays of domains and of SSH keys.
    const hasAddresses = items.some(isAddress);
    items.forEach((item, index) => {
      if (!isScalar(item)) return this.read(item, within(place, index), true, list);
      if (!hasAddresses || item === '') return;
      const span = parseSpan(String(item).trim());
      if (span) this.findings.address(within(place, index), span, { list });
      else this.findings.mistake(within(place, index), notAnAddress(String(item)));
    });
  }

  private readObject(object: JsonObject, place: Place, isRecord: boolean, list: ListName | undefined): void {
    // An alert of CrowdSec describes an attack, with its targets. Only its decisions say whom to ban.
    const { fields, collections } = this.flatten(
      Array.isArray(object.decisions) ? { decisions: object.decisions } : object,
    );
    const own = fields.filter(({ name, value }) => name.role !== 'reason' && holdsAddress(value));
    const ownPlace = place === '' ? 'the document' : place;
    const before = this.findings.count;
    if (!isRecord || !own.some(({ name }) => name.addressRank === 2)) {
      const action = fields.find(({ name }) => name.role === 'action')?.value ?? '';
      for (const { path, name, items } of collections) {
        if (!LEFT_OUT.test(name))
          this.readItems(items, within(place, path), listNamedBy(name) ?? listNamedBy(action) ?? list);
        else if (items.length > 0) this.findings.skip(within(place, path), `its entries are marked as ${name}`);
      }
    }
    if (this.findings.count === before) readRecord(fields, ownPlace, this.findings, list);
    else if (own.length > 0) {
      this.findings.mistake(
        ownPlace,
        `it is unclear whether ${quoted(own[0].value, 'its address')} or the list beside it is meant. Keep one of them.`,
      );
    }
  }

  private flatten(object: JsonObject, prefix = '', into: Flattened = { fields: [], collections: [] }): Flattened {
    const keys = Object.keys(object);
    if (keys.some(isAddress)) {
      const name = prefix.split('.').at(-2) ?? '';
      into.collections.push({ path: `${prefix}keys`, name, items: keys });
      return into;
    }
    for (const key of keys) {
      const [value, path] = [object[key], prefix + key.slice(0, MAX_KEY_SHOWN)];
      if (isScalar(value)) into.fields.push({ name: this.nameOf(path), value: String(value).trim() });
      else if (isObject(value)) this.flatten(value, `${path}.`, into);
      else if (Array.isArray(value)) into.collections.push({ path, name: key, items: value });
    }
    return into;
  }

  private nameOf(path: string): FieldName {
    const name = this.names.get(path) ?? readFieldName(path);
    if (this.names.size < MAX_NAMES_KEPT) this.names.set(path, name);
    return name;
  }
}

/** Whether the text is JSON, as opposed to a list that starts with a key such as `{3f2a}`. */
export function startsAsJson(text: string): boolean {
  return /^\s*(?:\{\s*["}]|\[\s*[[\]{"]|null\s*$)/.test(text);
}

export function readJsonList(text: string, firstLine: number, findings: Findings): void {
  const reader = new JsonReader(findings);
  const documents = jsonDocuments(text, firstLine);
  const [first, second] = [documents.next(), documents.next()];
  if (first.done) return;
  const { value } = first.value;
  if (second.done) {
    if (isObject(value) && isFailure(value)) throw unreadable('this JSON reports an error; it is not a list');
    reader.read(value, '', false);
  } else {
    for (const some of [[first.value, second.value], documents]) {
      for (const document of some) reader.read(document.value, document.line, true);
    }
  }
  const isEmptyList = second.done && (value === null || (Array.isArray(value) && value.length === 0));
  if (findings.count === 0 && !isEmptyList) throw unreadable('this JSON holds no address or range');
}
