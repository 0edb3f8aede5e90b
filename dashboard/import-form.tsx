import { useEffect, useRef, useState } from 'preact/hooks';
import {
  type ImportBatch,
  type ImportInput,
  type ImportReport,
  MAX_IMPORT_BYTES,
  type NamedList,
} from '../src/admin/api.ts';
import { followBatch } from '../src/admin/import-progress.ts';
import * as wording from '../src/admin/import-wording.ts';
import { RemoteError } from '../src/admin/remote.ts';
import { printable } from '../src/common/printable.ts';
import { TermFields, termsOf } from './listing-forms.tsx';
import { BatchProgress } from './list-sources.tsx';
import { Problem } from './parts.tsx';
import { explain } from './problems.ts';
import { useSession, useSubmit } from './session.ts';

const TOO_LARGE = `The file is too large. Split it into parts of well under ${MAX_IMPORT_BYTES >> 20} MB.`;

const FORCE_LABELS: Record<NamedList, string> = {
  bans: 'Also ban private networks and trusted proxies, or a large share of the internet',
  allowlist: 'Also allow a large share of the internet',
};

/** What was previewed is what gets imported, even if the file changes afterwards. */
interface Preview {
  input: ImportInput;
  report: ImportReport;
}

async function readChosen(field: HTMLInputElement): Promise<Pick<ImportInput, 'text' | 'name'>> {
  const [file] = field.files!;
  if (file.size > MAX_IMPORT_BYTES) throw new Error(TOO_LARGE);
  try {
    return { text: await file.text(), name: file.name };
  } catch {
    // A browser will not read a file that was saved after it was chosen.
    field.value = '';
    throw new Error('The file has changed since you chose it. Choose it again.');
  }
}

function PreviewReport({ report }: { report: ImportReport }) {
  const details = [
    ...wording.overlapSummary(report, 'Tick “Replace”'),
    ...wording.skippedSummary(report, 'Tick the box'),
  ];
  return (
    <div class="whole preview" role="status">
      <strong>{printable(wording.previewSummary(report))}</strong>
      {wording.previewWarnings(report, 'Tick the last box').map((warning) => (
        <p class="warning">{warning}</p>
      ))}
      {details.length > 0 && <p class="outcome">{details.map(printable).join('\n')}</p>}
    </div>
  );
}

export function ImportForm({ list, onDone }: { list: NamedList; onDone: () => void }) {
  const { api, changed } = useSession();
  const [preview, setPreview] = useState<Preview>();
  const [progress, setProgress] = useState<ImportBatch>();
  const fileField = useRef<HTMLInputElement>(null);
  const isOpen = useRef(true);
  useEffect(() => () => void (isOpen.current = false), []);

  async function check(values: Record<string, string>, data: FormData) {
    const flags = { force: data.has('force'), replace: data.has('replace') };
    const input = { ...(await readChosen(fileField.current!)), list, ...flags, ...termsOf(values) };
    const report = await api.import({ ...input, dryRun: true }).catch((error: unknown) => {
      // A preview changes nothing, so the form must not word its failure as that of a change.
      throw new Error(error instanceof RemoteError && error.status === 413 ? TOO_LARGE : explain(error));
    });
    setPreview({ input, report });
  }

  async function apply({ input }: Preview) {
    const report = await api.import({ ...input, background: true }).catch((error: unknown) => {
      if (!(error instanceof RemoteError) || error.status !== 0) throw error;
      throw new Error(`${error.message}. If the import began, it will appear under Imports.`);
    });
    if (report.batch !== undefined) await followBatch(api, report.batch, setProgress);
    changed(printable(wording.importSummary(report)));
    if (isOpen.current) onDone();
  }

  const form = useSubmit(async (values, data) => {
    if (!preview) return check(values, data);
    try {
      await apply(preview);
    } catch (error) {
      setProgress(undefined);
      setPreview(undefined);
      throw error;
    }
  });

  return (
    <form class="fields" onSubmit={form.onSubmit} onInput={() => setPreview(undefined)}>
      <fieldset class="whole fields" disabled={form.isBusy}>
        <label class="whole">
          A text file, CSV or JSON with addresses and ranges, or one key on a line
          <input ref={fileField} name="file" type="file" required autofocus />
        </label>
        <TermFields usual="" />
        <label class="whole choice">
          <input name="replace" type="checkbox" />
          Replace entries that are listed already, even if that shortens them
        </label>
        <label class="whole choice">
          <input name="force" type="checkbox" />
          {FORCE_LABELS[list]}
        </label>
      </fieldset>
      {preview && !progress && <PreviewReport report={preview.report} />}
      {progress && (
        <div class="whole preview">
          <BatchProgress batch={progress} />
          <p class="muted">The import goes on if you close this.</p>
        </div>
      )}
      <Problem>{form.problem}</Problem>
      {preview ? (
        // A button of its own, at the other end, so that a double click on Preview imports nothing.
        <button
          key="import"
          class="primary end"
          disabled={form.isBusy || preview.report.imported === 0 || preview.report.isTooWide}
        >
          {form.isBusy ? 'Importing…' : 'Import'}
        </button>
      ) : (
        <button key="preview" class="primary" disabled={form.isBusy}>
          {form.isBusy ? 'Reading…' : 'Preview'}
        </button>
      )}
    </form>
  );
}
