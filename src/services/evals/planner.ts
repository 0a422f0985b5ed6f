import type { Agents } from '../../catalog/agents.js';
import { contextMetadata, contextSettingsOf } from '../../harness/context/settings.js';
import type { SessionHead } from '../../session/session.js';
import { threadOf } from '../../session/state/state.js';
import { type Caller, rehearse } from '../../store/caller.js';
import type { Sql } from '../../store/database.js';
import { type ModelParams, modelParams } from '../../wire/agents.js';
import { invalid, quote } from '../../wire/errors.js';
import { checkCase, requireDistinct } from '../../wire/eval-rules.js';
import type { EvalCase, EvalCreate, EvalVariant } from '../../wire/evals.js';
import { parse } from '../../wire/parse.js';
import type { Privacy } from '../../wire/privacy.js';
import type { Sessions } from '../sessions/sessions.js';
import { underField } from './fields.js';
import type { PlannedCase } from './rows.js';
import { judgeOf } from './rubric.js';
import type { SavedCases } from './saved-cases.js';
import type { Commission, StartingPoints } from './starting-points.js';
import { agentOf, trialFor } from './trials.js';

const JUDGING_SECONDS = 600;

interface Parts {
  agents: Agents;
  sessions: Sessions;
  savedCases: SavedCases;
  startingPoints: StartingPoints;
}

/** A request whose saved cases are filled in, and whose variants have their versions. */
export interface CheckedEval extends EvalCreate {
  /** That of the first variant, if it names an agent or a model. */
  baselineModel: ModelParams | undefined;
}

/** From a request to what its runs need. Whatever would keep one from starting is refused here, before anything is spent. */
export class EvalPlanner {
  constructor(private readonly parts: Parts) {}

  /** It stores nothing. */
  async check(workspaceId: string, params: EvalCreate): Promise<CheckedEval> {
    const { savedCases, startingPoints } = this.parts;
    const { environment } = params;
    requireDistinct('cases', params.cases);
    requireDistinct('variants', params.variants);
    if (environment != null)
      await underField('environment', () => startingPoints.environment(workspaceId, environment));
    const cases: EvalCase[] = [];
    for (const [index, given] of params.cases.entries()) {
      const filled = await underField(`cases.${index}.saved`, () => savedCases.fill(workspaceId, given));
      checkCase(`cases.${index}`, filled);
      cases.push({ ...filled, environment: filled.environment ?? environment });
    }
    const fresh = cases.find(({ from }) => !from);
    const pinned: Awaited<ReturnType<typeof this.pin>>[] = [];
    for (const [index, variant] of params.variants.entries()) {
      if (fresh && variant.agent == null)
        throw invalid(
          `variants.${index}.agent: Required, since the case ${quote(fresh.name)} has no "from".`,
        );
      pinned.push(await this.pin(workspaceId, `variants.${index}`, variant));
    }
    return {
      ...params,
      cases,
      variants: pinned.map(({ variant }) => variant),
      baselineModel: pinned[0]?.model,
    };
  }

  /** Makes the starting points, and rehearses each variant and judge on every kind of them. */
  async prepare(
    caller: Caller,
    ownerId: string,
    checked: CheckedEval,
  ): Promise<{ cases: PlannedCase[]; privacy?: Privacy }> {
    const cases: PlannedCase[] = [];
    const rehearsed = new Set<string>();
    let privacy: Privacy | undefined;
    for (const [index, given] of checked.cases.entries()) {
      const { start, planned } = await this.plan(
        { caller, ownerId, field: `cases.${index}` },
        given,
        checked,
      );
      const kind = given.from ? start.id : `${planned.judging.type} ${given.environment}`;
      if (!rehearsed.has(kind)) await this.rehearse(start, planned, checked);
      rehearsed.add(kind);
      privacy ??= start.definition.privacy;
      cases.push(planned);
    }
    return { cases, privacy };
  }

  private async pin(
    workspaceId: string,
    field: string,
    variant: EvalVariant,
  ): Promise<{ variant: EvalVariant; model?: ModelParams }> {
    const { agents } = this.parts;
    const { agent: id, version, context, model } = variant;
    await underField(
      `${field}.context`,
      () => contextSettingsOf(contextMetadata(context ?? {})),
      (inner) => /\.context\.([^"]*)/.exec(inner)?.[1],
    );
    if (id == null) {
      if (version != null) throw invalid(`${field}.version: Name the agent of which this is a version.`);
      return { variant, model: model ?? undefined };
    }
    await underField(`${field}.agent`, () => agents.get(workspaceId, id));
    await underField(`${field}.version`, () => agents.get(workspaceId, id, version));
    const { agent } = await underField(
      field,
      () => agents.snapshot(workspaceId, agentOf(variant)),
      inVariant,
    );
    return { variant: { ...variant, version: agent.version }, model: parse(modelParams, agent.model) };
  }

  private async plan(
    commission: Commission,
    given: EvalCase,
    { judge_model, baselineModel }: CheckedEval,
  ): Promise<{ start: SessionHead; planned: PlannedCase }> {
    const { startingPoints } = this.parts;
    const { name, from, prompt, check, rubric } = given;
    const hidden = await startingPoints.hiddenFiles(commission, given);
    const alongside = (sql: Sql, id: string): Promise<void> =>
      startingPoints.keep(sql, commission.caller.workspaceId, id, hidden);
    const start = from
      ? await startingPoints.fromEvent({ ...commission, alongside }, from, given.vaults)
      : await startingPoints.fromFiles(
          { ...commission, alongside },
          given,
          parse(modelParams, baselineModel),
        );
    if (prompt == null && !threadOf(start.state, start.definition.primaryThreadId).unfinished)
      throw invalid(
        `${commission.field}.prompt: Required, since the agent had nothing left to do at that event. Give one, or choose an earlier event.`,
      );
    const timeout_seconds = given.check_timeout_seconds ?? JUDGING_SECONDS;
    const model = judge_model ?? baselineModel ?? parse(modelParams, start.definition.agent.model);
    const judging: PlannedCase['judging'] = rubric
      ? { type: 'rubric', rubric, model, timeout_seconds }
      : { type: 'check', command: check ?? '', archive_id: hidden?.file.id ?? null, timeout_seconds };
    const prompts = [prompt ?? []].flat();
    return { start, planned: { name, start_id: start.id, has_past: Boolean(from), prompts, judging } };
  }

  private async rehearse(
    start: SessionHead,
    { has_past, judging }: PlannedCase,
    { variants, budget = null }: CheckedEval,
  ): Promise<void> {
    const { agents, sessions } = this.parts;
    const { id, workspaceId } = start;
    for (const [index, variant] of variants.entries()) {
      const fork = (caller: Caller): Promise<unknown> =>
        sessions.fork(
          caller,
          id,
          { agent: agentOf(variant, start), budget },
          trialFor(variant, start, has_past),
        );
      await underField(`variants.${index}`, () => rehearse(workspaceId, fork), inVariant);
    }
    if (judging.type !== 'rubric') return;
    const judge = async (caller: Caller): Promise<unknown> =>
      sessions.fork(caller, id, { budget }, await judgeOf(agents, start, judging.model));
    await underField('judge_model', () => rehearse(workspaceId, judge));
  }
}

/** What a variant calls a field of a session's request. */
function inVariant(inner: string): string {
  if (inner.endsWith('.harness')) return 'harness';
  return inner === 'budget' ? 'model' : inner.replace(/^agent\./, '');
}
