// Starts a wait for a block, within the limits of the settings, and decides whether the user is notified of it.

import type { Block } from "../predicate";
import { HOUR, MINUTE, SECOND } from "../time";
import { USAGE_POLL_INTERVAL_MS } from "../usage-client";
import type { LogEvent, LogEventOf, UsageReportError } from "./log-event";
import { getRetryPolicy } from "./retry-policy";
import type { EpisodeContext, EpisodeState, Phase, RetryOwner, Transition, UsagePoll, Wait } from "./state";
import { abortEpisode, enterPhase, logEvent, summarizeBlock } from "./transition";

export interface WaitOptions extends Pick<Wait, "attemptedModel" | "emptyResponseCount" | "isRecurrence"> {
	/** Sorted by `resetAt`. */
	blocks: [Block, ...Block[]];
	retryOwner: RetryOwner;
	/** The wait of the same episode that this one replaces. */
	previous?: Wait;
	/** Why the first block has no usage report. */
	usageError?: UsageReportError;
	nextPollAt?: number;
}

/** Within an episode, only a wait that is longer than this is notified again. */
const MIN_NOTIFIED_WAIT_MS = HOUR;
/** Two resets this close belong to one block, as when a limit resets late. */
const SAME_BLOCK_TOLERANCE_MS = 15 * MINUTE;

export const isFarOff = ({ resetAt }: Block, now: number): boolean => resetAt > now + SAME_BLOCK_TOLERANCE_MS;

export const getDueTime = (resetAt: number, { settings }: EpisodeContext): number =>
	resetAt + settings.marginSeconds * SECOND;

export function createWaitingPhase(wait: Wait, retryOwner: RetryOwner): Phase {
	return retryOwner.kind === "omp" ? { kind: "ompWaiting", wait, until: retryOwner.until } : { kind: "waiting", wait };
}

/** Makes the attempt due at `now`, because a usage report shows quota. If it fails, the wait for the reset continues. */
export function scheduleEarlyAttempt(state: EpisodeState, wait: Wait, retryOwner: RetryOwner, now: number): Transition {
	const phase = createWaitingPhase({ ...wait, dueAt: now }, retryOwner);
	return enterPhase(state, phase, logEvent({ code: "wayClear", by: "report" }));
}

export const shouldPollUsage = (block: Block): boolean => getRetryPolicy(block).pollsUsage;

/** `usageError` applies to the first block. The first poll shows whether a later one has a usage report. */
function createUsagePoll(blocks: Block[], usageError: UsageReportError | undefined, nextAt: number): UsagePoll {
	if (!blocks.slice(usageError === "none" ? 1 : 0).some(shouldPollUsage)) return { kind: "off" };
	return { kind: usageError === "failed" ? "unreadable" : "readable", nextAt };
}

export function createWait(options: Omit<WaitOptions, "retryOwner">, context: EpisodeContext): Wait {
	const { blocks, previous, usageError, nextPollAt } = options;
	const [block, ...alternatives] = blocks;
	const { now } = context;
	// A reported reset restarts the counters. Otherwise they accumulate, so that the retry timeout is reached.
	const counters = block.basis === "report" && isFarOff(block, now) ? undefined : previous;
	return {
		block,
		alternatives,
		dueAt: getDueTime(block.resetAt, context),
		failedAttempts: counters?.failedAttempts ?? 0,
		retryElapsedMs: counters?.retryElapsedMs ?? 0,
		emptyResponseCount: options.emptyResponseCount ?? previous?.emptyResponseCount,
		isRecurrence: previous ? previous.isRecurrence : options.isRecurrence,
		lastFailedAt: now,
		usagePoll: createUsagePoll(blocks, usageError, nextPollAt ?? now + USAGE_POLL_INTERVAL_MS),
		ignorePeersUntil: Math.max(now, previous?.ignorePeersUntil ?? 0),
		attemptedModel: previous?.attemptedModel ?? options.attemptedModel,
	};
}

/** Whether the resume after this wait counts towards `maxResumes`. */
export const countsAsResume = ({ block, isRecurrence }: Pick<Wait, "block" | "isRecurrence">): boolean =>
	getRetryPolicy(block).isInterruption && !isRecurrence;

export const hasReachedMaxResumes = ({ resumes }: EpisodeState, { settings }: EpisodeContext): boolean =>
	settings.maxResumes > 0 && resumes >= settings.maxResumes;

export function findExceededSetting(
	state: EpisodeState,
	wait: Pick<Wait, "block" | "isRecurrence">,
	context: EpisodeContext,
): LogEventOf<"overLimit"> | undefined {
	const { block } = wait;
	if (block.cause === "deadline") return undefined;
	const { maxWaitHours, maxResumes } = context.settings;
	const event = { code: "overLimit", stop: summarizeBlock(block), resetAt: block.resetAt } as const;
	const isTooLong = Math.max(block.resetAt, context.now) - block.since > maxWaitHours * HOUR;
	if (isTooLong) return { ...event, setting: "maxWaitHours", value: maxWaitHours };
	const isTooOften = countsAsResume(wait) && hasReachedMaxResumes(state, context);
	return isTooOften ? { ...event, setting: "maxResumes", value: maxResumes } : undefined;
}

/** Ends the episode if `wait` exceeds a setting. The settings do not apply to omp's own wait. */
export function endIfOverLimit(
	state: EpisodeState,
	wait: Wait,
	retryOwner: RetryOwner,
	context: EpisodeContext,
): Transition | undefined {
	const exceeded = retryOwner.kind === "extension" ? findExceededSetting(state, wait, context) : undefined;
	return exceeded && abortEpisode(state, logEvent(exceeded, wait.block));
}

/** Whether a wait that began without a notification has lasted so long that it needs one. */
export const isNotificationOverdue = ({ block, isQuiet }: Wait, now: number): boolean =>
	isQuiet === true && now - block.since > MIN_NOTIFIED_WAIT_MS;

function shouldNotify({ block, isRecurrence }: Wait, previous: Wait | undefined, now: number): boolean {
	if (!getRetryPolicy(block).isInterruption) return false;
	const isLong = block.resetAt > now + MIN_NOTIFIED_WAIT_MS;
	if (!previous) return !isRecurrence || isLong;
	if (previous.isQuiet) return !isRecurrence || isLong || isNotificationOverdue(previous, now);
	// The last notification said that the work had failed.
	if (previous.block.cause === "credential") return true;
	return isLong && Math.abs(block.resetAt - previous.block.resetAt) > SAME_BLOCK_TOLERANCE_MS;
}

function createNotifiedEvent({ block, dueAt }: Wait, { retryOwner, usageError }: WaitOptions): LogEvent {
	const stop = summarizeBlock(block);
	if (retryOwner.kind === "omp") return { code: "ompWaits", stop, dueAt: Math.min(dueAt, retryOwner.until) };
	return { code: "blocked", stop, dueAt, basis: block.basis, reportProblem: usageError };
}

export function startWait(state: EpisodeState, options: WaitOptions, context: EpisodeContext): Transition {
	const [first, ...alternatives] = options.blocks;
	const { previous, retryOwner } = options;
	const block = { ...first, since: previous?.block.since ?? first.since };
	const newWait = createWait({ ...options, blocks: [block, ...alternatives] }, context);
	const isNotified = shouldNotify(newWait, previous, context.now);
	const wait = !isNotified && (!previous || previous.isQuiet) ? { ...newWait, isQuiet: true } : newWait;
	const event: LogEvent = isNotified
		? createNotifiedEvent(wait, options)
		: { code: "resetMoved", stop: summarizeBlock(block), dueAt: wait.dueAt };
	return (
		endIfOverLimit(state, wait, retryOwner, context) ??
		enterPhase(state, createWaitingPhase(wait, retryOwner), logEvent(event, block))
	);
}
