// The transitions after a request that failed during an episode.

import { type Failure, isQuotaError, isRetryable, isWaitable } from "../predicate";
import { classifyFailedAttempt } from "./classify-attempt";
import { startConfirming } from "./classify-run";
import { startCredentialWait } from "./credential";
import { handleFallbackAttempt } from "./fallback";
import { retryIncompleteResponse } from "./incomplete-response";
import { type FailureEvent, getRetryOwner, getRetryTimeoutHours, resumeWaiting, scheduleBackoff } from "./next-attempt";
import { startWait } from "./schedule";
import type { EpisodeContext, EpisodeState, Transition, Wait } from "./state";
import { abortEpisode, createTransition, failEpisode, logEvent, summarizeBlock, summarizeFailure } from "./transition";

/** Ends the episode, unless another model of the fallback chain has a reported reset to wait for. */
function giveUp(state: EpisodeState, wait: Wait, failure: Failure, context: EpisodeContext): Transition {
	const { block, alternatives } = wait;
	const [next, ...later] = alternatives.filter(({ basis, resetAt }) => basis === "report" && resetAt > context.now);
	if (next) {
		return startWait(state, { blocks: [next, ...later], retryOwner: { kind: "extension" }, previous: wait }, context);
	}
	const hours = getRetryTimeoutHours(block, context);
	const error = summarizeFailure(failure);
	return abortEpisode(state, logEvent({ code: "gaveUp", stop: summarizeBlock(block), error, hours }, block));
}

export function handleFailedAttempt(
	state: EpisodeState,
	wait: Wait,
	event: FailureEvent,
	context: EpisodeContext,
): Transition {
	const result = classifyFailedAttempt(wait, event, context);
	const retryOwner = getRetryOwner(event);
	switch (result.action) {
		case "ignore":
			return createTransition(state);
		case "stop":
			return failEpisode(state, result.failure);
		case "awaitCredential":
			return startCredentialWait(state, result.failure, event, context, wait);
		case "retryIncomplete":
			return retryIncompleteResponse(state, result.failure, context, wait);
		case "followFallback":
			return handleFallbackAttempt(state, wait, result.failure, event, context);
		case "keepWaiting":
			return resumeWaiting(state, wait, result.failure, event, context);
		case "reclassify":
			return startConfirming(state, event.failures.filter(isWaitable), retryOwner, context, result.wait);
		case "giveUp":
			return giveUp(state, result.wait, result.failure, context);
		case "backOff":
			return scheduleBackoff(state, { ...result, retryOwner }, context);
	}
}

/**
 * Handles a failed run that was not an attempt. A quota error is evidence about the block, whoever started the run. A
 * non-retryable error ends the wait only if the user started it. Any other failure leaves the wait unchanged.
 */
export function handleUnrelatedFailure(
	state: EpisodeState,
	wait: Wait,
	event: FailureEvent,
	context: EpisodeContext,
): Transition {
	const byUser = event.type === "failed" && event.byUser;
	const last = event.failures.at(-1);
	if (!last) return createTransition(state);
	if (isQuotaError(last) || (byUser && !isRetryable(last))) return handleFailedAttempt(state, wait, event, context);
	if (!byUser) return createTransition(state);
	const error = summarizeFailure(last);
	return createTransition(state, logEvent({ code: "stillBlocked", error, dueAt: wait.dueAt, messageKept: true }));
}
