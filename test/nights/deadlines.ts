// Computes when the work must have resumed, from the provider's behaviour alone and never from the episode's state.

import { HOUR, MINUTE, SECOND } from "../../time";
import { START_TIME } from "./clock";
import { FALLBACK } from "./provider";

export const IMMEDIATE_LAG_MS = 2 * SECOND;
const BACKOFF_LAG_MS = 2 * MINUTE + IMMEDIATE_LAG_MS;
const USAGE_POLL_LAG_MS = 6 * MINUTE;
const UNKNOWN_RESET_LAG_MS = 15 * MINUTE + IMMEDIATE_LAG_MS;

/** Returns the deadline for one account whose limit has ended. */
function getLimitDeadline({ night, provider }, { resetAt, availableAt }, { openedAt, failedAt }) {
	const { retryAfter, report, fault, lateByMs, fallback } = night;
	const wasReadable = report !== "none" && report !== "downUntilReset" && provider.reportDownUntil === 0;
	// A limit that is lifted between an error and its usage report never appears in a report.
	const isPolled = wasReadable && report !== "falseDrop" && Math.abs(availableAt - failedAt) > SECOND;
	const isBackingOff = lateByMs > 0 || fallback || retryAfter === "twoMinutes";
	const byTime = Math.max(availableAt, resetAt) + (isBackingOff ? BACKOFF_LAG_MS : IMMEDIATE_LAG_MS);
	const byReport = isPolled ? Math.max(availableAt, openedAt) + USAGE_POLL_LAG_MS : Infinity;
	const isTimeKnown = retryAfter === "exact" || fault !== "limit" || (wasReadable && report === "accurate");
	// A session that first hits a limit after its reset gets the next period's reset, or none.
	const hasWrongReset = availableAt > resetAt && (retryAfter !== "exact" || provider.wasFirstHitAfterReset);
	if (isTimeKnown && !hasWrongReset) return Math.min(byTime, byReport);
	// The error then has only another account's retry delay.
	if (hasWrongReset && !isPolled && night.otherAccounts.length > 0) return Infinity;
	if (report === "none") return availableAt + (retryAfter === "twoMinutes" ? BACKOFF_LAG_MS : UNKNOWN_RESET_LAG_MS);
	if (isPolled) return byReport;
	if (fallback && (hasWrongReset || report === "noTime")) return Infinity;
	return (
		Math.max(availableAt, resetAt, provider.reportDownUntil, START_TIME + HOUR, START_TIME + night.durationMs) +
		UNKNOWN_RESET_LAG_MS
	);
}

function getAccountDeadline(world, omp, account, target) {
	const { failedAt, openedAt } = omp.checker;
	const observedFrom = Math.max(failedAt + IMMEDIATE_LAG_MS, openedAt + IMMEDIATE_LAG_MS);
	if (world.night.fault === "limit" && account.availableAt === 0) {
		return account.addedAt > observedFrom ? account.addedAt + IMMEDIATE_LAG_MS : Infinity;
	}
	if (account.availableAt === 0) return START_TIME;
	if (account.window === "opus" && target.model !== "opus") return omp.switchedAt + IMMEDIATE_LAG_MS;
	const peerSuccessAt = world.successTimesByKey
		.get(`${target.model} ${account.credentialId}`)
		?.find(at => at > observedFrom);
	const ownDeadline = getLimitDeadline(world, account, omp.checker);
	// Once the clock has been set back, the order of two sessions' requests is unknown.
	const isPeerSuccessUsable = peerSuccessAt && world.clock.offset === world.night.clockOffsetMs;
	return isPeerSuccessUsable ? Math.min(ownDeadline, peerSuccessAt + IMMEDIATE_LAG_MS) : ownDeadline;
}

/** Returns the deadline for a fault that is not a limit or an outage, or undefined if there is none. */
function getFaultDeadline({ night, provider }, checker) {
	const { failedAt, openedAt, lastFailure, hasRequestedResume, unobservedRollbackMs } = checker;
	const endsAt = START_TIME + night.durationMs;
	const observedAt = Math.max(failedAt, openedAt) + unobservedRollbackMs;
	if (lastFailure?.kind === "truncation") return observedAt + IMMEDIATE_LAG_MS;
	if (lastFailure?.kind === "emptyResponse") return observedAt + 30 * MINUTE + IMMEDIATE_LAG_MS;
	if (lastFailure?.kind !== "credential" || !provider.isCredentialRenewed) return undefined;
	// An attempt that fails starts a backoff.
	return Math.max(endsAt, observedAt, hasRequestedResume ? failedAt + 30 * MINUTE : 0) + IMMEDIATE_LAG_MS;
}

/** Returns the time by which a request must have succeeded, or undefined if there is no such deadline. */
export function getResumeDeadline(world, omp) {
	const { night, provider, clock } = world;
	if (provider.outage) return undefined;
	if (!["limit", "pause", "paid", "outage", "gateway429", "gateway503"].includes(night.fault))
		return getFaultDeadline(world, omp.checker);
	// A wait that was saved before its usage report arrived has only the last error's retry delay.
	if (omp.checker.wasKilledWhileConfirming) return undefined;
	// Without evidence, a billing cap on one model of the chain is not waited for.
	if (night.fallback && night.isBillingWorded && !provider.showsExhaustion) return undefined;
	// A clock rollback extends omp's cooldown on its primary model.
	if (night.fallback && clock.offset < night.clockOffsetMs) return undefined;
	// An outage that is not retried can hide the fallback model's limit and its reset.
	const isFallbackKnown =
		night.fallback && (omp.checker.limitedModels.has(FALLBACK.model) || world.settings.outageHours > 0);
	const times = [
		...(omp.checker.hasAbandonedPrimaryModel ? [] : [omp.model]),
		...(isFallbackKnown && !omp.checker.hasAbandonedFallbackModel ? [FALLBACK] : []),
	].flatMap(target =>
		provider
			.getAccounts(target)
			.filter(account => !provider.isExhausted(account, target))
			.map(account => getAccountDeadline(world, omp, account, target)),
	);
	if (times.length === 0) return undefined;
	const afterOutages = provider.outages.map(({ until }) => until + BACKOFF_LAG_MS);
	// omp's own wait is not taken over in its last 10 s.
	const toleranceMs = world.clockErrorMs + (night.ompWaits ? 11 * SECOND : 0);
	return Math.max(Math.min(...times), ...afterOutages) + toleranceMs;
}
