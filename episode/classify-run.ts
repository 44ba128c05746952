// Classifies a run's failures, one for each model of the fallback chain, against the usage reports, and starts the wait.

import {
	type Block,
	type Classification,
	classifyFailure,
	createBlockFromFailure,
	type Failure,
	hasUnexplainedRejection,
	isQuotaError,
	isSameModel,
	isWaitable,
	LATE_RESET_GRACE_MS,
	needsExhaustedWindow,
} from "../predicate";
import { HOUR, SECOND } from "../time";
import { scheduleBackoff } from "./next-attempt";
import { scheduleEarlyAttempt, startWait, type WaitOptions } from "./schedule";
import type { EpisodeContext, EpisodeState, PhaseOf, RetryOwner, Transition, UsageResult, Wait } from "./state";
import { compareResetTimes, enterPhase, failEpisode, getWait, prependEffects } from "./transition";

type Confirming = PhaseOf<"confirming">;

interface ClassifiedFailure {
	failure: Failure;
	result?: UsageResult;
	classification: Classification;
	/** The failure belongs to an earlier request, after which omp stayed on a fallback model. */
	isStale: boolean;
}

/** omp sends the request to the next model of its fallback chain within this time of a failure. */
const MAX_FALLBACK_DELAY_MS = 5 * SECOND;
/** Without a usage report, a limit that returns within this time of a resume belongs to the same episode. */
const RECURRENCE_WINDOW_MS = HOUR;

/** A window can reset between an error and its usage report, so a billing cap at a reset gets this many retries. */
const MAX_RETRIES_WITH_QUOTA = 2;

/** Whether `failure` can start an episode. */
export function shouldWait(failure: Failure, { settings, failsOnOutage }: EpisodeContext): boolean {
	const isOutage = failure.kind === "transient" && failure.retryAfterMs === undefined;
	return isWaitable(failure) && !(isOutage && (settings.outageHours === 0 || failsOnOutage));
}

function classifyFailures(
	{ failures, previous }: Confirming,
	results: UsageResult[],
	context: EpisodeContext,
): ClassifiedFailure[] {
	const lastRequestedAt = failures.at(-1)?.requestedAt ?? 0;
	return failures.flatMap((failure, index) => {
		// An attempt that meets an outage is retried, even if an outage would not start an episode.
		if (previous ? !isWaitable(failure) : !shouldWait(failure, context)) return [];
		const result = results[index];
		const isStale = failure.at < lastRequestedAt - MAX_FALLBACK_DELAY_MS;
		// Another credential may have reset since a stale failure. An attempt has used every credential.
		const canSwitchCredential = !previous && (isStale || failure.hasUntriedCredentials === true);
		const classification = classifyFailure(failure, result ?? { accounts: [] }, canSwitchCredential);
		return { failure, result, classification, isStale };
	});
}

/** Returns the block on each model that is worth waiting for, sorted by `resetAt`. */
function selectBlocks(
	classified: ClassifiedFailure[],
	{ failures, previous }: Confirming,
	now: number,
): { block: Block; result?: UsageResult }[] {
	const hasAnyBlock = classified.some(({ classification }) => classification.kind === "block");
	const blocks = classified.flatMap(({ failure, result, classification, isStale }) => {
		const block = classification.kind === "block" ? classification.block : undefined;
		if (!block && needsExhaustedWindow(failure)) return [];
		// Only a usage report shows that a stale failure still applies. Without one, an immediate attempt does.
		const isUnconfirmed = !block || (!previous && (block.basis === "refusal" || block.basis === "nothing"));
		if (isStale && isUnconfirmed) return { block: { ...createBlockFromFailure(failure), resetAt: now }, result };
		if (block) return { block, result };
		return failure !== failures.at(-1) && hasAnyBlock ? { block: createBlockFromFailure(failure), result } : [];
	});
	return blocks.sort((a, b) => compareResetTimes(a.block, b.block));
}

/**
 * Whether a billing cap with no retry delay is still the limit that `wait` is for. Shortly after a reset, the usage
 * report can be unavailable, or show the window as exhausted with the next period's reset.
 */
function isSameLimit(
	{ block, failedAttempts }: Wait,
	{ failure, classification }: ClassifiedFailure,
	now: number,
): boolean {
	const hasStatedReset = block.basis === "report" || block.basis === "refusal";
	const isAwaited = block.cause === "limit" && hasStatedReset && isSameModel(failure, block);
	if (!isAwaited || !needsExhaustedWindow(failure) || now >= block.resetAt + LATE_RESET_GRACE_MS) return false;
	if (classification.kind !== "block") {
		return classification.kind === "noEvidence" || (now >= block.resetAt && failedAttempts <= MAX_RETRIES_WITH_QUOTA);
	}
	// A block that was derived from a retry delay alone can belong to any window.
	return now >= block.resetAt && (block.window === undefined || classification.block.window === block.window);
}

function isRecurrence({ lastLimitResume }: EpisodeState, block: Block, result: UsageResult | undefined): boolean {
	if (block.cause !== "limit" || result?.accounts.length || lastLimitResume?.provider !== block.provider) return false;
	return block.since - lastLimitResume.at < RECURRENCE_WINDOW_MS;
}

/** Leaves the `confirming` phase. A failure with no entry in `results` is classified without a usage report. */
export function finishConfirming(
	state: EpisodeState,
	phase: Confirming,
	results: UsageResult[],
	context: EpisodeContext,
): Transition {
	const { failures, retryOwner, previous } = phase;
	const { now } = context;
	const classified = classifyFailures(phase, results, context);
	const sameLimit = previous && classified.find(entry => isSameLimit(previous, entry, now));
	if (previous && sameLimit) {
		return now < previous.block.resetAt
			? startWait(state, { blocks: [previous.block, ...previous.alternatives], retryOwner, previous }, context)
			: scheduleBackoff(state, { wait: previous, failure: sameLimit.failure, retryOwner }, context);
	}

	const last = failures.at(-1);
	const [first, ...rest] = selectBlocks(classified, phase, now);
	if (!first)
		return retryOwner.kind === "omp" || !last ? enterPhase(state, { kind: "idle" }) : failEpisode(state, last);
	const options: WaitOptions = {
		blocks: [first.block, ...rest.map(({ block }) => block)],
		retryOwner,
		previous,
		attemptedModel: last,
		isRecurrence: isRecurrence(state, first.block, first.result) || undefined,
		usageError: first.result?.problem,
		nextPollAt: first.result?.nextAt,
	};
	const waiting = startWait(state, options, context);
	const wait = getWait(waiting.state.phase);
	// Only the start of a limit triggers this attempt, so an inaccurate usage report costs one rejected request.
	const mayHaveReset =
		previous?.block.cause !== "limit" &&
		classified.some(({ failure, result }) => result && hasUnexplainedRejection(failure, result));
	if (!wait || !mayHaveReset || first.block.resetAt <= now) return waiting;
	return prependEffects(waiting.effects, scheduleEarlyAttempt(waiting.state, wait, retryOwner, now));
}

/** Enters the `confirming` phase, or skips it if no failure is a quota error. */
export function startConfirming(
	state: EpisodeState,
	failures: Failure[],
	retryOwner: RetryOwner,
	context: EpisodeContext,
	previous?: Wait,
): Transition {
	const phase: Confirming = { kind: "confirming", failures, retryOwner, previous };
	if (!failures.some(isQuotaError)) return finishConfirming(state, phase, [], context);
	return enterPhase(state, phase, { type: "confirm", failures });
}

/** Returns the block that is persisted until the usage reports arrive. */
export function getProvisionalBlock({ failures, previous }: Confirming): Block | undefined {
	const waitable = failures.filter(failure => isWaitable(failure) && !needsExhaustedWindow(failure));
	return waitable.map(createBlockFromFailure).sort(compareResetTimes)[0] ?? previous?.block;
}
