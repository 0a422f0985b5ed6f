import { ChartGantt } from 'lucide-react';
import { type ReactNode, use, useMemo } from 'react';
import { useThreadNames } from '../session/thread-names.js';
import { Empty, Loaded } from '../ui/states.js';
import { Runs } from '../workflows/runs.js';
import { Plot } from './plot.js';
import { withShownLanes } from './run-lanes.js';
import { useTimeline } from './use-timeline.js';
import './timeline.css';
import './context-chart.css';

interface TimelineProps {
  sessionId: string;
  /** How many events the log has by now. */
  length: number;
  /** A position in the log. */
  selected: number | undefined;
  onSelect(position: number): void;
}

export function Timeline({ sessionId, length, ...selection }: TimelineProps): ReactNode {
  const { data, error, refetch } = useTimeline(sessionId, length);
  const [names, runs] = [useThreadNames(), use(Runs)];
  const shown = useMemo(() => data && withShownLanes(data, names, runs), [data, names, runs]);
  return (
    <Loaded query={{ data: shown, error, refetch }}>
      {(story) =>
        story.spans.length + story.open.length > 0 ? (
          <Plot key={sessionId} story={story} {...selection} />
        ) : (
          <Empty icon={ChartGantt} title="Nothing has run yet">
            Send a message, and its model requests and tool calls will appear here as they happen.
          </Empty>
        )
      }
    </Loaded>
  );
}
