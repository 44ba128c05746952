// Restores a saved wait when its session is opened: it continues, or is only offered to the user.

import { MINUTE, SECOND } from "../time";
import { createCredentialEvent } from "./credential";
import { handleResumeRequest } from "./deferred";
import { reduceIdle } from "./idle";
import type { LogEventOf } from "./log-event";
import { createWait, endIfOverLimit, getDueTime } from "./schedule";
import type { EpisodeContext, EpisodeEvent, EpisodeState, RestoreMode, Transition, WaitSnapshot } from "./state";
import { createTransition, enterPhase, logEvent, summarizeBlock } from "./transition";

/** How long a wait between attempts can be overdue and still continue. Attempts can be seconds apart. */
const RESTART_GRACE_MS = 15 * MINUTE;

/** On a busy machine, `omp --restore` starts its run several seconds after the session has opened. */
export const RESTORE_SETTLE_DELAY_MS = 30 * SECOND;

function getOverdueTime({ block, dueAt, failedAttempts }: WaitSnapshot): number {
	return failedAttempts > 0 || block.basis === "nothing" ? dueAt + RESTART_GRACE_MS : dueAt;
}

function getOfferReason(
	saved: WaitSnapshot,
	restoreMode: RestoreMode,
	now: number,
): LogEventOf<"offered">["why"] | undefined {
	// An attempt that was cut off was already due. A wait is restored only if no response follows it in the
	// conversation, so repeating the attempt repeats no work.
	if (saved.stage === "trying" && restoreMode !== "evenIfOverdue") return "midResume";
	if (saved.stage === "offered" || restoreMode === "offerOnly") return "asked";
	if (saved.block.cause === "credential") return now >= saved.block.resetAt ? "overdue" : undefined;
	return now >= getOverdueTime(saved) && restoreMode === "ifNotDue" ? "overdue" : undefined;
}

function getSavedDueTime({ stage, block, dueAt }: WaitSnapshot, context: EpisodeContext): number {
	if (stage === "trying") return context.now;
	// A wait that was saved before its usage report arrived has no margin yet.
	return dueAt === block.resetAt ? getDueTime(dueAt, context) : dueAt;
}

export function restoreEpisode(
	{ snapshot: { wait: saved, resumes }, restoreMode, hasSubagents }: Extract<EpisodeEvent, { type: "opened" }>,
	context: EpisodeContext,
): Transition {
	const state: EpisodeState = { resumes, phase: { kind: "idle" } };
	if (!saved) return createTransition(state);

	const { stage: _, ...savedFields } = saved;
	const { block, alternatives } = saved;
	const newWait = createWait({ blocks: [block, ...alternatives], nextPollAt: context.now }, context);
	const dueAt = getSavedDueTime(saved, context);
	// `omp --restore` may continue the attempt or the subagents itself, which makes a resume unnecessary.
	const mayBeRestored = restoreMode === "evenIfOverdue" && (saved.stage === "trying" || hasSubagents);
	const notBefore = mayBeRestored ? context.now + RESTORE_SETTLE_DELAY_MS : 0;
	const wait = { ...newWait, ...savedFields, hasSubagents, dueAt: Math.max(dueAt, notBefore) };
	const stop = summarizeBlock(block);
	const why = getOfferReason(saved, context.settings.enabled ? restoreMode : "offerOnly", context.now);
	const resetAt = block.cause === "credential" ? block.resetAt : dueAt;
	if (why) return enterPhase(state, { kind: "offered", wait }, logEvent({ code: "offered", stop, why, resetAt }));
	if (block.cause === "credential") {
		return enterPhase(state, { kind: "awaitingCredential", wait }, logEvent(createCredentialEvent(block)));
	}
	// An overdue wait has no time left to wait, however long omp was closed.
	const overLimit = dueAt > context.now ? endIfOverLimit(state, wait, { kind: "extension" }, context) : undefined;
	return overLimit ?? enterPhase(state, { kind: "waiting", wait }, logEvent({ code: "restored", stop, dueAt }));
}

/** The `offered` phase. A new failure starts a new episode, which replaces the offer. */
export function reduceOffered(state: EpisodeState, event: EpisodeEvent, context: EpisodeContext): Transition {
	return event.type === "resumeNow" ? handleResumeRequest(state, context) : reduceIdle(state, event, context);
}
