// OpenTelemetry spans, by the GenAI conventions. They are read off the log as it is committed, so no other
// part knows of them. They hold names, ids and counts, and never content.

import {
  type Attributes,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { callIdOf, isCall, isResult, type LoggedEvent } from '../session/events.js';
import type { SessionHead } from '../session/session.js';
import { agentOf } from '../session/state/thread-agents.js';
import { promptTokens } from '../wire/tokens.js';

/** The open spans of a thread that is running, by the id of the event that began each. */
interface Invocation {
  agent: Span;
  model: string;
  children: Map<string, Span>;
  request?: Span;
}

/** The exporter takes its address and headers from the standard OTEL_* variables. */
export class Traces {
  private readonly provider = new BasicTracerProvider({
    resource: resourceFromAttributes({ 'service.name': 'cuttle' }).merge(
      detectResources({ detectors: [envDetector] }),
    ),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  private readonly tracer = this.provider.getTracer('cuttle');
  private readonly invocations = new Map<string, Invocation>();

  record(head: SessionHead, events: LoggedEvent[]): void {
    for (const event of events) this.recordOne(head, event);
  }

  async close(): Promise<void> {
    for (const key of this.invocations.keys()) this.finish(key, new Date());
    await this.provider.shutdown().catch(() => {});
  }

  private recordOne(head: SessionHead, event: LoggedEvent): void {
    const key = `${head.id}/${event.thread_id}`;
    const at = new Date(event.processed_at);
    // After a restart, the first that is heard of a running thread may be any of these.
    const begins =
      isCall(event) ||
      event.type === 'session.thread_status_running' ||
      event.type === 'span.model_request_start';
    const invocation =
      this.invocations.get(key) ?? (begins ? this.begin(key, head, event.thread_id, at) : undefined);
    if (!invocation) return;
    const { agent, model, children } = invocation;

    const start = (operation: string, subject: string, kind: SpanKind, attributes: Attributes): Span => {
      const options = { kind, startTime: at, attributes: { ...common(operation, head), ...attributes } };
      const span = this.tracer.startSpan(
        `${operation} ${subject}`,
        options,
        trace.setSpan(ROOT_CONTEXT, agent),
      );
      children.set(event.id, span);
      return span;
    };
    const end = (id: string, errorType: string | false): void => {
      const span = children.get(id);
      if (span && errorType) fail(span, errorType);
      span?.end(at);
      children.delete(id);
    };

    if (isCall(event)) {
      start('execute_tool', event.name, SpanKind.INTERNAL, {
        'gen_ai.tool.name': event.name,
        'gen_ai.tool.call.id': event.id,
      });
    } else if (isResult(event)) {
      end(callIdOf(event), event.is_error === true && 'tool_error');
    } else if (event.type === 'span.model_request_start') {
      invocation.request = start('chat', model, SpanKind.CLIENT, { 'gen_ai.request.model': model });
    } else if (event.type === 'model.response' || event.type === 'model.aside') {
      const { usage, stop_reason } = event.response;
      invocation.request?.setAttributes({
        'gen_ai.response.finish_reasons': [stop_reason],
        'gen_ai.usage.input_tokens': promptTokens(usage),
        'gen_ai.usage.output_tokens': usage.output_tokens,
        'gen_ai.usage.cache_read.input_tokens': usage.cache_read_input_tokens,
        'gen_ai.usage.cache_creation.input_tokens': usage.cache_creation_input_tokens,
      });
    } else if (event.type === 'span.model_request_end') {
      end(event.model_request_start_id, event.is_error === true && 'model_request_failed');
    } else if (event.type === 'session.error' && event.error.retry_status.type !== 'retrying') {
      fail(agent, event.error.type);
    } else if (
      event.type === 'session.thread_status_idle' ||
      event.type === 'thread.closed' ||
      (event.type === 'thread.status' && event.status === 'idle')
    ) {
      this.finish(key, at);
    }
  }

  private begin(key: string, head: SessionHead, threadId: string, startTime: Date): Invocation {
    const { id, name, model } = agentOf(head, threadId);
    const attributes = {
      ...common('invoke_agent', head),
      'gen_ai.agent.id': id,
      'gen_ai.agent.name': name,
      'gen_ai.request.model': model.id,
    };
    const invocation = {
      agent: this.tracer.startSpan(`invoke_agent ${name}`, { startTime, attributes }),
      model: model.id,
      children: new Map(),
    };
    this.invocations.set(key, invocation);
    return invocation;
  }

  /** A call that waits on the client ends here too, so that an idle session holds no span. */
  private finish(key: string, at: Date): void {
    const invocation = this.invocations.get(key);
    for (const span of invocation?.children.values() ?? []) span.end(at);
    invocation?.agent.end(at);
    this.invocations.delete(key);
  }
}

function common(operation: string, head: SessionHead): Attributes {
  return {
    'gen_ai.operation.name': operation,
    'gen_ai.provider.name': 'anthropic',
    'gen_ai.conversation.id': head.id,
  };
}

function fail(span: Span, errorType: string): void {
  span.setAttribute('error.type', errorType).setStatus({ code: SpanStatusCode.ERROR });
}
