import { Brain, Copy, Globe, Hand, type LucideIcon, Plug, User, Workflow } from 'lucide-react';
import type { ReactNode } from 'react';
import { ROLES } from '../../src/session/state/roles.js';
import type { Lane } from '../../src/wire/timeline.js';
import { clustersOf } from './clusters.js';
import type { LaidLane, SpanItem } from './layout.js';
import { Piece, Row, type Scene } from './piece.js';
import { labelOf, MARKS } from './words.js';

const PIXELS = { bar: 5, mark: 22, padding: 13, character: 6.2 };

const KINDS: Record<Lane['kind'], { icon: LucideIcon; title: string }> = {
  brain: { icon: Brain, title: 'Brain' },
  hand: { icon: Hand, title: 'Hand' },
  copy: { icon: Copy, title: 'Grader’s copy' },
  mcp: { icon: Plug, title: 'MCP server' },
  web: { icon: Globe, title: 'Search and fetch' },
  client: { icon: User, title: 'Answers' },
};

const RUN = { icon: Workflow, title: 'Workflow run' };

export function LaneRow({ lane, scene }: { lane: LaidLane; scene: Scene }): ReactNode {
  const { icon: Icon, title } = lane.role === 'workflow' ? RUN : KINDS[lane.kind];
  const head = (
    <>
      <Icon />
      <div className="truncate" title={lane.name}>
        <strong>{lane.name}</strong>
        <small>{lane.role && ROLES[lane.role].isAide ? `${title}, ${lane.role}` : title}</small>
      </div>
    </>
  );
  return (
    <Row head={head} className="tl-lane">
      {clustersOf(lane.running, scene.view, PIXELS.bar).map(({ item, x, width }) => (
        <div key={item.key} className="tl-running" style={{ left: x, width }} />
      ))}
      {lane.marks.length > 0 && <Marks lane={lane} scene={scene} />}
      {lane.rows.map((row) => (
        <Bars key={row[0]?.key ?? ''} row={row} scene={scene} />
      ))}
    </Row>
  );
}

function Marks({ lane, scene }: { lane: LaidLane; scene: Scene }): ReactNode {
  return (
    <div className="tl-marks">
      {clustersOf(lane.marks, scene.view, PIXELS.mark, scene.cursor).map((cluster) => {
        const { key, mark, left } = cluster.item;
        const { icon: Icon } = MARKS[mark.kind];
        const className = `tl-mark ${mark.kind} ${cluster.count > 1 ? 'many' : ''}`;
        return (
          <Piece
            key={key}
            scene={scene}
            cluster={cluster}
            className={className}
            style={{ left: scene.view.xOf(left) }}
          >
            <Icon />
          </Piece>
        );
      })}
    </div>
  );
}

function Bars({ row, scene }: { row: SpanItem[]; scene: Scene }): ReactNode {
  return (
    <div className="tl-bars">
      {clustersOf(row, scene.view, PIXELS.bar, scene.cursor).map((cluster) => {
        const { item, x, width } = cluster;
        const { kind, outcome = '', end } = item.span;
        const className = `tl-bar ${kind} ${outcome} ${end === null ? 'open' : ''}`;
        return (
          <Piece
            key={item.key}
            scene={scene}
            cluster={cluster}
            className={className}
            style={{ left: x, width: width - 1 }}
            caption={labelOf(item, (width - PIXELS.padding) / PIXELS.character)}
          />
        );
      })}
    </div>
  );
}
