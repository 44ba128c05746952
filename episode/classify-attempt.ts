// Classifies a request that failed during an episode. failed-attempt.ts applies the result.

import {
	type Failure,
	getRetryAfterTime,
	isIncompleteResponse,
	isModelBlocked,
	isQuotaError,
	isSameModel,
	isWaitable,
	LATE_RESET_GRACE_MS,
	SAME_RESET_TOLERANCE_MS,
} from "../predicate";
import { HOUR, MINUTE } from "../time";
import { type FailureEvent, getRetryTimeoutHours, withFailedAttempt, withFailure } from "./next-attempt";
import { isNotificationOverdue } from "./schedule";
import type { EpisodeContext, Wait } from "./state";
import { getBlocks, isImmediateRetry } from "./transition";

/** `failure` is the one that determines the action. `wait`, if present, has that failure recorded. */
export type AttemptClassification =
	/** omp continues the same attempt. */
	| { action: "ignore" }
	| { action: "stop" | "awaitCredential" | "retryIncomplete"; failure: Failure }
	/** The request went to a later model of the fallback chain. */
	| { action: "followFallback"; failure: Failure }
	/** The request preceded the reset. */
	| { action: "keepWaiting"; failure: Failure }
	/** The failure is evidence of a different block. */
	| { action: "reclassify"; wait: Wait }
	| { action: "giveUp"; failure: Failure; wait: Wait }
	| { action: "backOff"; failure: Failure; wait: Wait; retryAfterAt?: number };

/** A limit can persist this long after its reset. A longer retry delay denotes another reset. */
const MAX_LATE_RESET_DELAY_MS = 15 * MINUTE;

/**
 * Whether `failure` describes another credential than the awaited one. omp reports the error of the last credential
 * that it used, whose retry delay does not apply to one that resets sooner or late.
 */
function isForOtherCredential({ block }: Wait, failure: Failure): boolean {
	const { credentialId, requestedAt } = failure;
	const isOther = block.credentialId !== undefined && credentialId !== undefined && credentialId !== block.credentialId;
	if (!isOther) return false;
	if (requestedAt >= block.resetAt) return requestedAt < block.resetAt + LATE_RESET_GRACE_MS;
	return block.cause === "limit" && isSameModel(failure, block) && (getRetryAfterTime(failure) ?? 0) > block.resetAt;
}

/** Whether the awaited block does not account for `failure`. */
function isNewBlock({ block }: Wait, failure: Failure, now: number): boolean {
	if (!isSameModel(failure, block)) return true;
	if (block.cause === "credential" || block.cause === "emptyResponse" || block.cause === "truncation") return true;
	if (isQuotaError(failure) && (block.cause !== "limit" || block.basis === "nothing")) return true;
	const retryAfterAt = getRetryAfterTime(failure);
	// Without a retry delay, a billing cap is retried only while a usage report supports it.
	if (retryAfterAt === undefined) return failure.kind === "billingCap";
	if (Math.abs(retryAfterAt - block.resetAt) <= SAME_RESET_TOLERANCE_MS) return false;
	if (retryAfterAt > now + MAX_LATE_RESET_DELAY_MS) return true;
	return isQuotaError(failure) && now < block.resetAt && block.basis !== "report";
}

/**
 * Returns the failure of the awaited model, or else of a model outside the wait's fallback chain, such as one that the
 * user has selected since. `failures` also holds those of earlier attempts, which are skipped.
 */
function findRelevantFailure(wait: Wait, failures: Failure[], now: number): Failure | undefined {
	const last = failures.at(-1);
	const isNew = (failure: Failure) => failure === last || (failure.at > wait.lastFailedAt && failure.at <= now);
	const newFailures = failures.filter(failure => isWaitable(failure) && isNew(failure));
	const isOutsideChain = (failure: Failure) => !getBlocks(wait).some(block => isModelBlocked(block, failure));
	return (
		newFailures.find(failure => isModelBlocked(wait.block, failure)) ??
		newFailures.find(failure => isOutsideChain(failure) && (failure !== last || isQuotaError(failure)))
	);
}

function isFallback({ block, alternatives }: Wait, last: Failure, failures: Failure[]): boolean {
	const fellBackFromBlock = failures.some(failure => failure !== last && isModelBlocked(block, failure));
	return fellBackFromBlock || alternatives.some(alternative => isSameModel(alternative, last));
}

function classifyWaitableFailure(
	previous: Wait,
	failure: Failure,
	event: FailureEvent,
	context: EpisodeContext,
): AttemptClassification {
	const { now } = context;
	const isBeforeReset = isQuotaError(failure) && now < previous.block.resetAt;
	const wait = isBeforeReset ? withFailure(previous, now) : withFailedAttempt(previous, context);
	const hasTimedOut = wait.retryElapsedMs >= getRetryTimeoutHours(wait.block, context) * HOUR;
	if (hasTimedOut && event.type === "failed") return { action: "giveUp", failure, wait };
	const isForBlock = !isForOtherCredential(wait, failure);
	if (isForBlock && (isNewBlock(wait, failure, now) || isNotificationOverdue(wait, now))) {
		return { action: "reclassify", wait };
	}
	if (isBeforeReset) return { action: "keepWaiting", failure };
	return { action: "backOff", failure, wait, retryAfterAt: isForBlock ? getRetryAfterTime(failure) : undefined };
}

export function classifyFailedAttempt(wait: Wait, event: FailureEvent, context: EpisodeContext): AttemptClassification {
	const { failures } = event;
	const last = failures.at(-1);
	const ompRetries = event.type === "ompRetryScheduled";
	if (!last || (ompRetries && isImmediateRetry(event.until, context.now))) return { action: "ignore" };
	// These are billed, so their `maximumAttempts` applies to whichever model of the chain returned them.
	if (isIncompleteResponse(last))
		return ompRetries ? { action: "ignore" } : { action: "retryIncomplete", failure: last };

	const relevant = findRelevantFailure(wait, failures, context.now);
	if (relevant) return classifyWaitableFailure(wait, relevant, event, context);
	if (isFallback(wait, last, failures)) return { action: "followFallback", failure: last };
	if (isWaitable(last)) return classifyWaitableFailure(wait, last, event, context);
	if (ompRetries) return { action: "ignore" };
	return { action: last.kind === "credential" ? "awaitCredential" : "stop", failure: last };
}
