// Reports an agent's output and its current step, from which the session detects a stall.

import type { ToolExecutionEndEvent, ToolExecutionUpdateEvent } from "@oh-my-pi/pi-coding-agent";
import { summarizeText } from "../../secrets";
import type { AgentEvent } from "../../session/events";
import type { Step, ToolStep } from "../../session/state";
import { SECOND } from "../../time";
import type { Host } from "../omp/host";
import type { ProgressEvent } from "../omp/progress-events";
import { getMessageText } from "../transcript";

type ProgressReport = Extract<AgentEvent, { type: "progress" }>;
type ToolCall = { toolName: string; args?: unknown };

/** Output and changes of step are reported at most this often. The session checks for a stall once a second. */
const OUTPUT_REPORT_INTERVAL_MS = 0.5 * SECOND;
/** A tool's update holds only the end of its output, so from this length on, new output can leave the text unchanged. */
const SCROLLING_TEXT_LENGTH = 2000;

function createToolStep({ toolName, args }: ToolCall): ToolStep {
	const { command, path } = (args ?? {}) as { command?: unknown; path?: unknown };
	const subject = command ?? path;
	return {
		kind: "tool",
		text: typeof subject === "string" ? summarizeText(`${toolName} (${subject})`) : toolName,
	};
}

export class ProgressTracker {
	/** By call id. */
	readonly #openCalls = new Map<string, ToolCall>();
	/** The text of each call's last update. A background job's call has updates after its end. */
	readonly #updateTexts = new Map<string, string>();
	#failures: ProgressReport["failures"];
	#isRetryDelay = false;
	#outputReportedAt = Number.NEGATIVE_INFINITY;
	/** Set while there is output that has not been reported. */
	#reportTimer?: Timer;

	constructor(
		private readonly host: Host,
		private readonly emit: (report: ProgressReport) => void,
	) {}

	handleEvent(event: ProgressEvent): void {
		switch (event.type) {
			case "message_update":
				this.#handleOutput();
				break;
			case "turn_start":
				this.#openCalls.clear();
				this.#setRetryDelay(false);
				break;
			case "auto_retry_start":
				this.#setRetryDelay(true);
				break;
			case "tool_execution_start":
				this.#openCalls.set(event.toolCallId, event);
				this.#handleOutput();
				break;
			case "tool_execution_update":
				this.#handleToolUpdate(event);
				break;
			case "tool_execution_end":
				this.#handleToolEnd(event);
				break;
		}
	}

	/** Called at the end of a run that omp does not continue. */
	reset(): void {
		if (this.#reportTimer) this.#report(true);
		this.#failures = undefined;
		this.#isRetryDelay = false;
		this.#updateTexts.clear();
	}

	#setRetryDelay(isRetryDelay: boolean): void {
		if (isRetryDelay === this.#isRetryDelay) return;
		this.#isRetryDelay = isRetryDelay;
		this.#report(false);
	}

	#handleOutput(): void {
		const delayMs = this.#outputReportedAt + OUTPUT_REPORT_INTERVAL_MS - performance.now();
		if (delayMs <= 0) this.#report(true);
		else this.#reportTimer ??= this.host.ctx.setTimeout(() => this.#report(true), delayMs);
	}

	/** Some tools send an update on a timer, so one counts as output only if its text is new. */
	#handleToolUpdate({ toolCallId, partialResult }: ToolExecutionUpdateEvent): void {
		const text = getMessageText(partialResult ?? {});
		const isNew = text !== (this.#updateTexts.get(toolCallId) ?? "") || text.length >= SCROLLING_TEXT_LENGTH;
		this.#updateTexts.set(toolCallId, text);
		if (isNew) this.#handleOutput();
	}

	/** The session counts consecutive failures, so each change of that count is reported at once. */
	#handleToolEnd({ toolCallId, toolName, isError }: ToolExecutionEndEvent): void {
		const call = this.#openCalls.get(toolCallId) ?? { toolName };
		const failureCount = this.#failures?.count ?? 0;
		this.#openCalls.delete(toolCallId);
		this.#updateTexts.delete(toolCallId);
		this.#failures = isError ? { count: failureCount + 1, last: createToolStep(call) } : undefined;
		if (isError || failureCount > 0) this.#report(true);
		else this.#handleOutput();
	}

	#report(hasOutput: boolean): void {
		const [openCall] = this.#openCalls.values();
		const step: Step = openCall ? createToolStep(openCall) : { kind: this.#isRetryDelay ? "retryDelay" : "response" };
		if (hasOutput) {
			if (this.#reportTimer) this.host.ctx.clearTimer(this.#reportTimer);
			this.#reportTimer = undefined;
			this.#outputReportedAt = performance.now();
		}
		this.emit({ type: "progress", step, hasOutput, failures: this.#failures });
	}
}
