// The two resume strategies: send a message after the run has ended, or open the gate that holds the run.

import { ENTRY_TYPE } from "../../store/session-entry";
import { isBetweenTurns, retryFailedTurn } from "../omp/agent-session";
import { isCompactionDue, sendCustomResumeMessage } from "../omp/compaction";
import { unpauseGoal } from "../omp/goal";
import { type Host, logError } from "../omp/host";
import { hasResumeMessage } from "../transcript";
import type { RequestGate } from "./gate";
import type { LoopTracker } from "./loop-tracker";
import type { RunTracker } from "./run-tracker";

export interface Resumer {
	/** Whether an attempt would conflict with work that omp has in progress. */
	isBusy(): boolean;
	resume(message: string): void;
	/** Ends the wait without an attempt. */
	release(): void;
}

/** Appends the subagents that a restart has ended to `message`. The model would otherwise still expect their results. */
export function formatResumeMessage(message: string, lostSubagentIds: string[]): string {
	if (lostSubagentIds.length === 0) return message;
	return `${message}\n\nomp was restarted, which stopped these subagents before they finished: ${lostSubagentIds.join(", ")}. Continue or restart each one whose result you still need, unless it is running again.`;
}

/**
 * Starts a turn, or queues one after the current run. `message` is sent once for each block: later turns use empty
 * content, which adds nothing to the request.
 */
export function startHiddenTurn({ pi, ctx }: Host, message?: string): void {
	const content = message === undefined || hasResumeMessage(ctx.sessionManager, message) ? [] : message;
	const payload = { customType: ENTRY_TYPE, content, display: false, attribution: "agent" } as const;
	pi.sendMessage(payload, { deliverAs: "nextTurn", triggerTurn: true });
}

export class GateResumer implements Resumer {
	constructor(
		private readonly host: Host,
		private readonly runs: RunTracker,
		private readonly gate: RequestGate,
	) {}

	isBusy(): boolean {
		return false;
	}

	resume(message: string): void {
		if (this.gate.kind === "holding" && this.runs.hasFailedOnFallback) {
			// The held request is already addressed to the fallback model. For a new run, omp chooses again.
			startHiddenTurn(this.host, message);
			this.gate.reject();
		} else this.gate.open();
	}

	release(): void {
		this.gate.reject();
	}
}

export class MessageResumer implements Resumer {
	#releaseCount = 0;

	constructor(
		private readonly host: Host,
		private readonly runs: RunTracker,
		private readonly loop: LoopTracker,
	) {}

	isBusy(): boolean {
		const { ctx } = this.host;
		// `canStartTurn` is false while omp keeps a run open for a background job, which may never end.
		if (this.runs.isAwaitingJobs) return !ctx.isIdle() || ctx.hasPendingMessages() || isBetweenTurns(this.host);
		// A draft or plan mode can last indefinitely, and an interrupt has already ended the wait that it applied to.
		return !ctx.canStartTurn({ ignore: ["draft", "planMode", "interrupt"] });
	}

	resume(message: string): void {
		this.#sendResume(message).catch(error => logError(this.host, "send the resume", error));
	}

	release(): void {
		this.#releaseCount++;
		this.loop.leavePaused();
	}

	async #sendResume(message: string): Promise<void> {
		const releaseCount = this.#releaseCount;
		await this.loop.unpause();
		await unpauseGoal(this.host);
		if (releaseCount !== this.#releaseCount) return;
		const { host } = this;
		if (hasResumeMessage(host.ctx.sessionManager, message)) {
			// With the resume message in the conversation, a retry cannot replay a failed tool call.
			if (!(await retryFailedTurn(host))) startHiddenTurn(host);
		} else if (isCompactionDue(host)) sendCustomResumeMessage(host, message);
		else await host.pi.sendUserMessage(message, { attribution: "agent" });
	}
}
