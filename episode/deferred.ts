// The `deferred` phases: an attempt is due, and starts once it would interrupt neither the user nor omp.

import { type Block, SAME_RESET_TOLERANCE_MS } from "../predicate";
import { MINUTE, SECOND } from "../time";
import { handleUnrelatedFailure } from "./failed-attempt";
import type { DeferralReason } from "./log-event";
import type {
	AttemptTrigger,
	EpisodeContext,
	EpisodeEffect,
	EpisodeEvent,
	EpisodeState,
	Observation,
	Phase,
	PhaseOf,
	Transition,
	Wait,
} from "./state";
import {
	createTransition,
	enterPhase,
	getBlocks,
	getWait,
	logEvent,
	overridePause,
	summarizeBlock,
} from "./transition";

/** `/schedule reset` sends its prompt 30 s after omp's estimate of the reset. */
const MAX_SCHEDULE_OFFSET_MS = 2 * MINUTE;
/** The user is notified of a deferral this long. It exceeds omp's own retries of one request. */
const DEFERRAL_TIMEOUT_MS = 30 * MINUTE;

export function getUserDeferralReason(
	{ block }: Wait,
	observation: Observation,
	{ now, settings }: EpisodeContext,
): DeferralReason | undefined {
	if (observation.isInEditor) return "editor";
	// The key press that submitted the rejected prompt does not count as activity.
	const { lastKeyAt = 0, submittedAt = block.since } = observation;
	if (lastKeyAt > Math.min(block.since, submittedAt) && now - lastKeyAt < settings.idleSeconds * SECOND)
		return "typing";
	const isForReset = (at: number) =>
		at > block.resetAt - SAME_RESET_TOLERANCE_MS && at < block.resetAt + MAX_SCHEDULE_OFFSET_MS;
	return observation.scheduledAt?.some(isForReset) ? "schedule" : undefined;
}

function getDeferralReason(
	wait: Wait,
	trigger: AttemptTrigger,
	observation: Observation,
	context: EpisodeContext,
): DeferralReason | undefined {
	if (observation.isPastDeadline && trigger !== "user") return "deadline";
	const userReason = trigger === "user" ? undefined : getUserDeferralReason(wait, observation, context);
	return userReason ?? (observation.isBusy ? "busy" : undefined);
}

/**
 * Returns a deferral for while omp finishes the command or takeover that triggered the attempt. A tick then starts it.
 */
export function createBusyDeferral(wait: Wait, trigger: AttemptTrigger, now: number): Phase {
	return { kind: "deferred", wait, trigger, by: "busy", since: now };
}

function deferAttempt(
	state: EpisodeState,
	wait: Wait,
	trigger: AttemptTrigger,
	reason: DeferralReason,
	now: number,
): Transition {
	const { phase } = state;
	const before = "by" in phase ? phase.by : undefined;
	// omp is busy with the scheduled prompt.
	const by = before === "schedule" && reason === "busy" ? before : reason;
	if (phase.kind === "deferralTimedOut" && before === by) return createTransition(state);
	if (phase.kind !== "deferred" || phase.by !== by) {
		// omp is briefly busy after most events, so that is not logged.
		const effects = by === "busy" ? [] : [logEvent({ code: "postponed", by })];
		// The time until the next `up` does not count towards the retry timeout.
		const deferredWait: Wait = by === "deadline" ? { ...wait, hasDeferralTimedOut: true } : wait;
		return enterPhase(state, { kind: "deferred", wait: deferredWait, trigger, by, since: now }, ...effects);
	}
	const deferredSince = by === "schedule" ? Math.max(phase.since, wait.dueAt) : phase.since;
	if (by === "typing" || by === "deadline" || now - deferredSince < DEFERRAL_TIMEOUT_MS) return createTransition(state);
	const heldUp = logEvent({ code: "heldUp", stop: summarizeBlock(wait.block), by });
	return enterPhase(
		state,
		{ kind: "deferralTimedOut", wait: { ...wait, hasDeferralTimedOut: true }, trigger, by },
		heldUp,
	);
}

/** Returns the blocks that may have ended. For an early attempt, that is any block of the fallback chain. */
function getBlocksToAttempt(wait: Wait, trigger: AttemptTrigger, now: number): Block[] {
	const isEarly = trigger !== "time" || now < wait.block.resetAt;
	return getBlocks(wait).filter(({ resetAt }) => isEarly || resetAt <= now);
}

export function startAttemptOrDefer(
	state: EpisodeState,
	wait: Wait,
	trigger: AttemptTrigger,
	observation: Observation,
	context: EpisodeContext,
): Transition {
	const reason = getDeferralReason(wait, trigger, observation, context);
	if (reason) return deferAttempt(state, wait, trigger, reason, context.now);
	const effects = wait.failedAttempts === 0 ? [logEvent({ code: "trying" })] : [];
	const phase: Phase = {
		kind: "attempting",
		wait: { ...wait, attemptedModel: observation.model },
		trigger,
		startedAt: context.now,
	};
	return enterPhase(state, phase, ...effects, {
		type: "resume",
		attemptedBlocks: getBlocksToAttempt(wait, trigger, context.now),
	});
}

/** Starts an attempt at the user's request, which neither typing nor a pause defers. */
export function handleResumeRequest(state: EpisodeState, { now }: EpisodeContext): Transition {
	const wait = getWait(state.phase);
	if (!wait) return createTransition(state);
	const effects: EpisodeEffect[] = state.phase.kind === "ompWaiting" ? [{ type: "takeOver" }] : [];
	const requestedEvent = logEvent({ code: "wayClear", by: "user" });
	return enterPhase(
		state,
		createBusyDeferral(wait, "user", now),
		...overridePause(wait.block),
		requestedEvent,
		...effects,
	);
}

export function reduceDeferred(
	state: EpisodeState,
	phase: PhaseOf<"deferred" | "deferralTimedOut">,
	event: EpisodeEvent,
	context: EpisodeContext,
): Transition {
	switch (event.type) {
		case "tick":
			return startAttemptOrDefer(state, phase.wait, phase.trigger, event.observation, context);
		case "failed":
		case "ompRetryScheduled":
			return handleUnrelatedFailure(state, phase.wait, event, context);
		case "resumeNow":
			return handleResumeRequest(state, context);
		default:
			return createTransition(state);
	}
}
