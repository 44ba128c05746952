// Returns to waiting after a failed request: until the same reset, or with exponential backoff.

import { getBackoffDelay } from "../backoff";
import { type Block, type Failure, isQuotaError } from "../predicate";
import { HOUR } from "../time";
import { getRetryPolicy, RETRY_POLICIES } from "./retry-policy";
import { createWaitingPhase, endIfOverLimit, getDueTime, isFarOff } from "./schedule";
import type { EpisodeContext, EpisodeEvent, EpisodeState, RetryOwner, Transition, Wait } from "./state";
import { enterPhase, logEvent, summarizeFailure } from "./transition";

export type FailureEvent = Extract<EpisodeEvent, { type: "failed" | "ompRetryScheduled" }>;

interface BackoffOptions {
	wait: Wait;
	failure: Failure;
	retryOwner: RetryOwner;
	/** The end of the failure's retry delay, if that delay applies to the awaited block. */
	retryAfterAt?: number;
}

export const getRetryOwner = (event: FailureEvent): RetryOwner =>
	event.type === "ompRetryScheduled" ? { kind: "omp", until: event.until } : { kind: "extension" };

/** Returns how long attempts may fail: at least an hour, so that a late reset is outlasted with `outageHours` at 0. */
export function getRetryTimeoutHours(block: Block, { settings }: EpisodeContext): number {
	const policyHours = settings.isOutageHoursSet ? undefined : getRetryPolicy(block).timeoutHours;
	const hours = policyHours ?? settings.outageHours;
	return Math.min(Math.max(hours, 1), settings.maxWaitHours);
}

/** Maximum ms that one interval adds to `retryElapsedMs`, so that a system suspend cannot exhaust the retry timeout. */
function getMaxElapsedIncrement(block: Block, context: EpisodeContext): number {
	return Math.min(getRetryTimeoutHours(block, context) / 2, 1) * HOUR;
}

/** Records a failure, which invalidates every early-retry trigger that was observed before it. */
export function withFailure(wait: Wait, now: number): Wait {
	return {
		...wait,
		lastFailedAt: now,
		ignorePeersUntil: Math.max(now, wait.ignorePeersUntil),
		knownCredentialIds: undefined,
		fallbackElapsedMs: undefined,
		hasDeferralTimedOut: undefined,
	};
}

/** Records a failure that counts towards the backoff and the retry timeout. */
export function withFailedAttempt(wait: Wait, context: EpisodeContext): Wait {
	const { now } = context;
	const isFirstAfterReset = wait.failedAttempts === 0 && wait.block.basis !== "nothing";
	const intervalMs = isFirstAfterReset || wait.hasDeferralTimedOut ? 0 : now - wait.lastFailedAt;
	return {
		...withFailure(wait, now),
		failedAttempts: wait.failedAttempts + 1,
		retryElapsedMs: wait.retryElapsedMs + Math.min(intervalMs, getMaxElapsedIncrement(wait.block, context)),
	};
}

export function scheduleBackoff(
	state: EpisodeState,
	{ wait, failure, retryOwner, retryAfterAt }: BackoffOptions,
	context: EpisodeContext,
): Transition {
	const { backoff } = RETRY_POLICIES[isQuotaError(failure) ? "limit" : "outage"];
	const backoffEndsAt = context.now + getBackoffDelay(backoff, wait.failedAttempts);
	const dueAt = Math.max(backoffEndsAt, retryAfterAt === undefined ? 0 : getDueTime(retryAfterAt, context));
	const failedEvent = logEvent({
		code: "tryFailed",
		error: summarizeFailure(failure),
		dueAt: retryOwner.kind === "omp" ? retryOwner.until : dueAt,
		tries: wait.failedAttempts,
	});
	return enterPhase(state, createWaitingPhase({ ...wait, dueAt }, retryOwner), failedEvent);
}

/** Waits for the same reset again, after a request that failed before it. */
export function resumeWaiting(
	state: EpisodeState,
	wait: Wait,
	failure: Failure,
	event: FailureEvent,
	context: EpisodeContext,
): Transition {
	const dueAt = getDueTime(wait.block.resetAt, context);
	const retryOwner = getRetryOwner(event);
	const messageKept = event.type === "failed" && event.byUser;
	// Attempts long before the reset do not count towards the retry timeout.
	const counters = isFarOff(wait.block, context.now) ? { failedAttempts: 0, retryElapsedMs: 0 } : {};
	const phase = createWaitingPhase({ ...withFailure(wait, context.now), ...counters, dueAt }, retryOwner);
	const stillBlocked = logEvent({ code: "stillBlocked", error: summarizeFailure(failure), dueAt, messageKept });
	// The settings have not been applied yet if omp owned the retry until now.
	return endIfOverLimit(state, wait, retryOwner, context) ?? enterPhase(state, phase, stillBlocked);
}
