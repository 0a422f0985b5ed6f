import type { ReactNode } from 'react';
import { Text } from '../resources/controls.js';
import type { Slot } from '../resources/slot.js';

/** How a case is judged. */
export function Judging({ slot }: { slot: Slot }): ReactNode {
  return (
    <div className="pair">
      <Text
        label="Check"
        slot={slot.at('check')}
        rows={2}
        hint="A bash script that runs afterwards in /workspace. Exit code 0 passes."
      />
      <Text
        label="Or a rubric"
        slot={slot.at('rubric')}
        rows={2}
        hint="What a model should judge the work by."
      />
    </div>
  );
}
