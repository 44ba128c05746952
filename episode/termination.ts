// Ends an episode: on a successful request, a cancel, an interrupt, or a change of conversation.

import { isModelBlocked } from "../predicate";
import type { LogEventOf } from "./log-event";
import { countsAsResume } from "./schedule";
import type { EpisodeContext, EpisodeEffect, EpisodeEvent, EpisodeState, Phase, Transition } from "./state";
import { abortEpisode, createTransition, enterPhase, getWait, logEvent, summarizeBlock } from "./transition";

/** Whether a success counts as the resume. The user's own prompt does only if it was scheduled for the reset. */
function isResume(phase: Phase, byUser: boolean): boolean {
	if (phase.kind === "deferred" || phase.kind === "deferralTimedOut") return !byUser || phase.by === "schedule";
	return !byUser || phase.kind === "attempting";
}

function withTruncationCount(state: EpisodeState, isTruncated: boolean | undefined): EpisodeState {
	const truncationCount = isTruncated ? (state.truncationCount ?? 0) + 1 : undefined;
	return truncationCount === state.truncationCount ? state : { ...state, truncationCount };
}

export function handleSuccess(
	before: EpisodeState,
	{ target, byUser, isTruncated }: Extract<EpisodeEvent, { type: "requestSucceeded" }>,
	now: number,
): Transition {
	const state = withTruncationCount(before, isTruncated);
	const { phase } = state;
	if (phase.kind === "idle") return createTransition(state);
	const wait = getWait(phase);
	if (!wait) return enterPhase(state, { kind: "idle" });
	if (!isResume(phase, byUser))
		return enterPhase(state, { kind: "idle" }, logEvent({ code: "movedOn", by: "message" }));

	const { block, isQuiet } = wait;
	const isUserTriggered = phase.kind === "attempting" && phase.trigger === "user";
	const resumes = state.resumes + (countsAsResume(wait) && !isUserTriggered ? 1 : 0);
	const lastLimitResume = block.cause === "limit" ? { provider: block.provider, at: now } : state.lastLimitResume;
	const otherModel = isModelBlocked(block, target) ? undefined : target.model;
	const resumed = logEvent({ code: "resumed", stop: summarizeBlock(block), otherModel, isQuiet }, block);
	return enterPhase({ ...state, resumes, lastLimitResume }, { kind: "idle" }, resumed);
}

function isHeldByOmp(phase: Phase): boolean {
	return phase.kind === "ompWaiting" || (phase.kind === "confirming" && phase.retryOwner.kind === "omp");
}

export function cancelEpisode(state: EpisodeState, by: LogEventOf<"cancelled">["by"]): Transition {
	const { phase } = state;
	if (phase.kind === "idle") return createTransition(state);
	// Turning auto-resume off leaves omp's own wait to omp.
	const mustAbort = by !== "interrupt" && (phase.kind === "attempting" || (isHeldByOmp(phase) && by !== "off"));
	const effects: EpisodeEffect[] = mustAbort ? [{ type: "abort" }] : [];
	return abortEpisode(state, logEvent({ code: "cancelled", by }), ...effects);
}

export function handleInterrupt(state: EpisodeState, { isCancelled }: EpisodeContext): Transition {
	if (state.phase.kind !== "idle") return cancelEpisode(state, "interrupt");
	return isCancelled ? createTransition(state) : abortEpisode(state, logEvent({ code: "interrupted" }));
}

export function abandonEpisode(state: EpisodeState, by: LogEventOf<"movedOn">["by"]): Transition {
	if (state.phase.kind !== "idle") return abortEpisode(state, logEvent({ code: "movedOn", by }));
	return createTransition(state);
}
