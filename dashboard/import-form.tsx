import { useState } from 'preact/hooks';
import type { NamedList } from '../src/admin/api.ts';
import { importSummary, skippedSummary } from '../src/admin/wording.ts';
import { printable } from '../src/common/printable.ts';
import { TermFields, termsOf } from './listing-forms.tsx';
import { Problem } from './parts.tsx';
import { useSession, useSubmit } from './session.ts';

export function ImportForm({ list, onDone }: { list: NamedList; onDone: () => void }) {
  const { api, changed } = useSession();
  const [outcome, setOutcome] = useState<string>();
  const form = useSubmit(async (values, data) => {
    setOutcome(undefined);
    const text = await (data.get('file') as File).text();
    const report = await api.import({ text, list, force: data.has('force'), ...termsOf(values) });
    const lines = [importSummary(report), ...skippedSummary(report, 'Tick the box and import again')].map(printable);
    changed(lines[0]);
    // The dialog stays open, as a toast is gone before a list can be read.
    if (report.skipped > 0) setOutcome(lines.join('\n'));
    else onDone();
  });
  return (
    <form class="fields" onSubmit={form.onSubmit}>
      <label class="whole">
        A text file, CSV or JSON with addresses and ranges, or one key on a line
        <input name="file" type="file" required autofocus />
      </label>
      {list === 'bans' && (
        <label class="whole choice">
          <input name="force" type="checkbox" />
          Also ban private networks and trusted proxies
        </label>
      )}
      <TermFields usual="" />
      <button class="primary" disabled={form.isBusy}>
        {form.isBusy ? 'Importing…' : 'Import'}
      </button>
      {outcome && (
        <p class="whole outcome" role="status">
          {outcome}
        </p>
      )}
      <Problem>{form.problem}</Problem>
    </form>
  );
}
