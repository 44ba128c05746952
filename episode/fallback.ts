// Handles an attempt that went to a later model of omp's fallback chain, which is no evidence about the awaited model.
// omp reverts to its primary model only between turns, and only if its settings allow that.

import { type Failure, isQuotaError } from "../predicate";
import { HOUR, MINUTE } from "../time";
import {
	type FailureEvent,
	getRetryOwner,
	getRetryTimeoutHours,
	resumeWaiting,
	scheduleBackoff,
	withFailedAttempt,
} from "./next-attempt";
import { startWait } from "./schedule";
import type { EpisodeContext, EpisodeState, Transition, Wait } from "./state";

/** If omp has not reverted to the awaited model within this time, the episode waits for the next model instead. */
const REVERT_TIMEOUT_MS = HOUR;
/** Maximum ms that one interval adds to `fallbackElapsedMs`, so that a system suspend cannot exhaust that timeout. */
const MAX_ELAPSED_INCREMENT_MS = 15 * MINUTE;

function getFallbackElapsedMs({ fallbackElapsedMs, lastFailedAt }: Wait, now: number): number {
	if (fallbackElapsedMs === undefined) return 0;
	return fallbackElapsedMs + Math.min(now - lastFailedAt, MAX_ELAPSED_INCREMENT_MS);
}

export function handleFallbackAttempt(
	state: EpisodeState,
	wait: Wait,
	failure: Failure,
	event: FailureEvent,
	context: EpisodeContext,
): Transition {
	const { block, alternatives } = wait;
	const retryOwner = getRetryOwner(event);
	const { now } = context;
	const fallbackElapsedMs = getFallbackElapsedMs(wait, now);
	// An outage hides whether omp would revert, so it gets the full retry timeout.
	const timeoutMs = isQuotaError(failure) ? REVERT_TIMEOUT_MS : getRetryTimeoutHours(block, context) * HOUR;
	const mayRevert = fallbackElapsedMs < timeoutMs;
	const wasLiftedEarly = wait.dueAt < block.resetAt;
	if (now < block.resetAt && !(wasLiftedEarly && mayRevert)) return resumeWaiting(state, wait, failure, event, context);

	const [next, ...later] = alternatives;
	if (next && !mayRevert) return startWait(state, { blocks: [next, ...later], retryOwner, previous: wait }, context);
	const failedWait = { ...withFailedAttempt(wait, context), fallbackElapsedMs };
	return scheduleBackoff(state, { wait: failedWait, failure, retryOwner }, context);
}
