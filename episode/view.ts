// A phase as the countdown line, `status` and the dashboard show it.

import type { BlockSummary, DeferralReason } from "./log-event";
import type { Phase, Wait } from "./state";
import { summarizeBlock } from "./transition";

export interface WaitView {
	/** Null while the usage report is being read. */
	stop: BlockSummary | null;
	stage:
		| "checking"
		| "waiting"
		| "latest"
		| "retrying"
		| "ompWaits"
		| "trying"
		| "offered"
		| "credential"
		| DeferralReason;
	/** When the next attempt is due, if that is known. */
	dueAt: number | null;
	/** The number of subagents that wait, or 0 for the main agent's own wait. */
	subagents: number;
}

function getWaitingStage({ block, failedAttempts }: Wait): WaitView["stage"] {
	if (failedAttempts > 0 || block.basis === "nothing") return "retrying";
	return block.basis === "latest" ? "latest" : "waiting";
}

export function getWaitView(phase: Phase): WaitView | undefined {
	if (phase.kind === "idle") return undefined;
	if (phase.kind === "confirming") return { stop: null, stage: "checking", dueAt: null, subagents: 0 };
	const { wait } = phase;
	const view = { stop: summarizeBlock(wait.block), dueAt: wait.dueAt, subagents: 0 };
	switch (phase.kind) {
		case "waiting":
			return { ...view, stage: getWaitingStage(wait) };
		case "ompWaiting":
			return { ...view, stage: "ompWaits", dueAt: Math.min(wait.dueAt, phase.until) };
		case "deferred":
		case "deferralTimedOut":
			return { ...view, stage: phase.by, dueAt: phase.by === "deadline" ? null : view.dueAt };
		case "attempting":
			return { ...view, stage: "trying" };
		case "awaitingCredential":
			return { ...view, stage: "credential", dueAt: null };
		case "offered":
			return { ...view, stage: "offered" };
	}
}

/** Whether `dueAt` is a time to count down to. In the other stages it is when the attempt became due. */
export function isCountingDown({ stage }: WaitView): boolean {
	return stage === "waiting" || stage === "latest" || stage === "retrying" || stage === "ompWaits";
}
