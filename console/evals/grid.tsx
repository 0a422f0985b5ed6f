import { type ReactNode, useState } from 'react';
import type { Tally } from '../../src/wire/eval-report.js';
import type { Eval } from '../../src/wire/evals.js';
import { Check } from '../resources/fields.js';
import { None } from '../resources/pages.js';
import { Button } from '../ui/button.js';
import { Dialog } from '../ui/dialog.js';
import { Badge, type Tone } from '../ui/labels.js';
import { Section } from '../ui/page.js';
import { type Column, Table } from '../ui/table.js';
import { type Cell, CellRuns } from './runs.js';

const PAGE = 100;

type Row = Eval['cases'][number] & { id: string };

function toneOf({ passed, failed }: Tally): Tone {
  if (failed === 0) return 'good';
  return passed === 0 ? 'bad' : 'warn';
}

function Score({ tally, repeat }: { tally: Tally; repeat: number }): ReactNode {
  const judged = tally.passed + tally.failed;
  return (
    <>
      {judged > 0 && (
        <Badge tone={toneOf(tally)}>
          {tally.passed} of {judged} passed
        </Badge>
      )}
      {tally.unjudged > 0 && <Badge>{tally.unjudged} unjudged</Badge>}
      {tally.runs < repeat && <Badge>{repeat - tally.runs} to come</Badge>}
    </>
  );
}

/** Cases by variants. It is drawn from the report, and runs are read only for the cell that is opened. */
export function Grid({ of }: { of: Eval }): ReactNode {
  const [onlyDiffering, setOnlyDiffering] = useState(false);
  const [sought, setSought] = useState('');
  const [limit, setLimit] = useState(PAGE);
  const [opened, setOpened] = useState<Cell>();
  const cases = of.cases.filter(
    ({ name, differs }) => (differs || !onlyDiffering) && name.toLowerCase().includes(sought.toLowerCase()),
  );
  const columns: Column<Row>[] = [
    { name: 'Case', is: ['grows'], cell: ({ name }) => <span title={name}>{name}</span> },
    ...of.variants.map(({ name }, index) => ({
      name,
      cell(row: Row) {
        const tally = row.variants[index];
        return (
          tally && (
            <Button kind="quiet" onClick={() => setOpened({ case: row.name, variant: name })}>
              <span className="visually-hidden">
                {row.name}, {name}:{' '}
              </span>
              <Score tally={tally} repeat={of.repeat} />
            </Button>
          )
        );
      },
    })),
  ];
  const filters = (
    <>
      <Check
        label="Only those that differ"
        checked={onlyDiffering}
        onChange={() => setOnlyDiffering(!onlyDiffering)}
      />
      <input
        type="search"
        className="case-filter"
        aria-label="Find a case"
        placeholder="Find a case"
        value={sought}
        onChange={({ target }) => setSought(target.value)}
      />
    </>
  );
  return (
    <Section title="Cases" actions={filters}>
      <Table
        label="Cases by variants"
        columns={columns}
        rows={cases.slice(0, limit).map((each) => ({ ...each, id: each.name }))}
        empty={<None>No case matches.</None>}
      />
      {cases.length > limit && (
        <Button kind="quiet" onClick={() => setLimit(limit + PAGE)}>
          Show more ({cases.length - limit} left)
        </Button>
      )}
      {opened && (
        <Dialog title={`${opened.case}, by ${opened.variant}`} isWide onClose={() => setOpened(undefined)}>
          <CellRuns of={of} cell={opened} />
        </Dialog>
      )}
    </Section>
  );
}
