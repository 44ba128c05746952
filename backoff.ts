// Exponential backoff, for resume attempts and for pushes.

export interface Backoff {
	/** The delay after the first failure. */
	initialIntervalMs: number;
	maximumIntervalMs: number;
	/** The factor by which each further failure multiplies the delay. */
	backoffCoefficient: number;
}

/** Returns the delay in ms that follows `failureCount` consecutive failures, counted from 1. */
export function getBackoffDelay(backoff: Backoff, failureCount: number): number {
	const delayMs = backoff.initialIntervalMs * backoff.backoffCoefficient ** (failureCount - 1);
	return Math.min(delayMs, backoff.maximumIntervalMs);
}
