// What is kept across a restart.

import { getProvisionalBlock } from "./classify-run";
import type { EpisodeSnapshot, EpisodeState, Phase, WaitSnapshot } from "./state";

function createWaitSnapshot(phase: Phase): WaitSnapshot | null {
	if (phase.kind === "idle") return null;
	if (phase.kind === "confirming") {
		const block = getProvisionalBlock(phase);
		if (!block) return null;
		return { stage: "waiting", block, alternatives: [], dueAt: block.resetAt, failedAttempts: 0, retryElapsedMs: 0 };
	}
	const { block, alternatives, dueAt, failedAttempts, retryElapsedMs } = phase.wait;
	const { emptyResponseCount, isRecurrence, isQuiet, rejectedFingerprints } = phase.wait;
	const stage = phase.kind === "attempting" ? "trying" : phase.kind === "offered" ? "offered" : "waiting";
	return {
		stage,
		block,
		alternatives,
		dueAt,
		failedAttempts,
		retryElapsedMs,
		emptyResponseCount,
		isRecurrence,
		isQuiet,
		rejectedFingerprints,
	};
}

export function createSnapshot({ phase, resumes }: EpisodeState): EpisodeSnapshot {
	return { wait: createWaitSnapshot(phase), resumes };
}
