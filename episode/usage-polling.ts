// Polls the usage reports during a wait, to detect a block that has ended early or whose reset has moved.

import {
	type AccountUsage,
	type Block,
	findBlockInReport,
	getExhaustedWindows,
	getUtilization,
	isSameModel,
	LATE_RESET_GRACE_MS,
	type ModelRef,
	NEAR_EXHAUSTION_PERCENT,
	SAME_RESET_TOLERANCE_MS,
	type UsageWindow,
} from "../predicate";
import { MINUTE } from "../time";
import { isInReserve } from "./budget";
import { withBaselines } from "./early-retry";
import { createWaitingPhase, endIfOverLimit, getDueTime, scheduleEarlyAttempt, shouldPollUsage } from "./schedule";
import type {
	EpisodeContext,
	EpisodeState,
	Observation,
	RetryOwner,
	Transition,
	UsagePoll,
	UsageResult,
	Wait,
} from "./state";
import {
	compareResetTimes,
	createTransition,
	enterPhase,
	getBlocks,
	logEvent,
	prependEffects,
	summarizeBlock,
} from "./transition";

/** A block after a usage report has been applied to it. */
interface BlockUpdate {
	block: Block;
	change?: "lifted" | "moved";
}

/** Reported utilization fluctuates by a few points. A lifted limit drops much further. */
const MIN_UTILIZATION_DROP_PERCENT = 10;
/** Exceeds the duration of any read, so that two polls do not overlap. */
const POLL_TIMEOUT_MS = MINUTE;

/** Handles a tick that starts no attempt. */
export function pollUsageIfDue(
	state: EpisodeState,
	before: Wait,
	retryOwner: RetryOwner,
	observation: Observation,
	now: number,
): Transition {
	const wait = withBaselines(before, observation);
	const { usagePoll } = wait;
	if (usagePoll.kind === "off" || now < usagePoll.nextAt) {
		return wait === before ? createTransition(state) : enterPhase(state, createWaitingPhase(wait, retryOwner));
	}
	const phase = createWaitingPhase({ ...wait, usagePoll: { ...usagePoll, nextAt: now + POLL_TIMEOUT_MS } }, retryOwner);
	const targets = getBlocks(wait).filter(shouldPollUsage);
	return enterPhase(state, phase, { type: "pollUsage", targets, notBefore: wait.lastFailedAt });
}

/**
 * Whether utilization has dropped since the block began, or an account with quota available is reported for the first
 * time.
 */
function isQuotaRestored(block: Block, accounts: AccountUsage[], { settings, now }: EpisodeContext): boolean {
	const maxPercent = block.cause === "pause" ? settings.pauseAtPercent : NEAR_EXHAUSTION_PERCENT;
	const isBlockedWindow = ({ resetsAt = 0 }: AccountUsage["windows"][number]) =>
		Math.abs(resetsAt - block.resetAt) <= SAME_RESET_TOLERANCE_MS;
	return accounts.some(account => {
		const before = block.utilization[account.id];
		if (getExhaustedWindows(account).length > 0) return false;
		const isReserved = (window: UsageWindow) => isInReserve(window, settings.weeklyReservePercent, now);
		if (block.cause === "reserve" && account.windows.some(isReserved)) return false;
		const hasQuota = account.windows.every(window => window.percent < maxPercent && !isBlockedWindow(window));
		if (!before) return hasQuota && !block.isFromGateway;
		const isUnderPause = block.cause !== "pause" || account.windows.every(({ percent }) => percent < maxPercent);
		return (
			isUnderPause &&
			account.windows.some(({ id, percent }) => (before[id] ?? 0) - percent >= MIN_UTILIZATION_DROP_PERCENT)
		);
	});
}

/** Updates the block's baseline utilization. `merge` combines a window's old baseline and its reported value. */
function withUtilization(block: Block, accounts: AccountUsage[], merge: (old: number, read: number) => number): Block {
	const before = block.utilization;
	const utilization = getUtilization(
		accounts,
		(window, account) => window.exhausted || window.id in (before[account.id] ?? {}),
	);
	for (const [id, row] of Object.entries(utilization)) {
		for (const [window, percent] of Object.entries(row)) row[window] = merge(before[id]?.[window] ?? 0, percent);
	}
	return { ...block, utilization: { ...before, ...utilization } };
}

/** Whether the `reported` reset is more reliable than that of `block`. */
function shouldUseReportedReset(block: Block, reported: Block, wait: Wait, now: number): boolean {
	if (block.cause !== "limit" || reported.basis !== "report" || reported.resetAt <= now + SAME_RESET_TOLERANCE_MS)
		return false;
	if (block.basis === "nothing" || block.basis === "latest") return true;
	const isPastReset = block === wait.block && wait.failedAttempts > 0;
	const isOtherWindow = block.window !== undefined && reported.window !== block.window;
	return isPastReset && (isOtherWindow || now > block.resetAt + LATE_RESET_GRACE_MS);
}

function getBlockUpdate(block: Block, accounts: AccountUsage[], wait: Wait, context: EpisodeContext): BlockUpdate {
	const { now } = context;
	if (now < Math.min(wait.dueAt, block.resetAt) && isQuotaRestored(block, accounts, context)) {
		// The reported value becomes the baseline, so that one drop triggers one attempt.
		return { block: withUtilization(block, accounts, (_, read) => read), change: "lifted" };
	}
	const reported = findBlockInReport(block, accounts, now);
	if (reported && shouldUseReportedReset(block, reported, wait, now)) return { block: reported, change: "moved" };
	return { block: withUtilization(block, accounts, Math.max) };
}

function getNextUsagePoll(results: UsageResult[]): UsagePoll {
	const available = results.filter(({ problem }) => problem !== "none");
	if (available.length === 0) return { kind: "off" };
	const kind = available.some(({ problem }) => problem) ? "unreadable" : "readable";
	return { kind, nextAt: Math.min(...available.map(({ nextAt }) => nextAt)) };
}

function applyBlockUpdates(
	state: EpisodeState,
	before: Wait,
	retryOwner: RetryOwner,
	updates: BlockUpdate[],
	context: EpisodeContext,
): Transition {
	const { now } = context;
	// Another model of the chain may now reset first.
	const [first = before.block, ...alternatives] = updates.map(({ block }) => block).sort(compareResetTimes);
	const block = { ...first, since: before.block.since };
	const wait = { ...before, block, alternatives };
	if (updates.some(({ change }) => change === "lifted")) return scheduleEarlyAttempt(state, wait, retryOwner, now);
	const hasMoved = updates[0]?.change === "moved" || !isSameModel(block, before.block);
	if (!hasMoved) return enterPhase(state, createWaitingPhase(wait, retryOwner));

	const dueAt = getDueTime(Math.max(block.resetAt, now), context);
	const phase = createWaitingPhase({ ...wait, dueAt, failedAttempts: 0, retryElapsedMs: 0 }, retryOwner);
	const moved = logEvent({ code: "resetMoved", stop: summarizeBlock(block), dueAt });
	return endIfOverLimit(state, wait, retryOwner, context) ?? enterPhase(state, phase, moved);
}

export function applyUsageReports(
	state: EpisodeState,
	wait: Wait,
	retryOwner: RetryOwner,
	results: (UsageResult & ModelRef)[],
	context: EpisodeContext,
): Transition {
	const usagePoll = getNextUsagePoll(results);
	const hasJustFailed = wait.usagePoll.kind === "readable" && usagePoll.kind === "unreadable";
	const updates = getBlocks(wait).map(block => {
		const accounts = results.find(result => isSameModel(result, block))?.accounts ?? [];
		return getBlockUpdate(block, accounts, wait, context);
	});
	const next = applyBlockUpdates(state, { ...wait, usagePoll }, retryOwner, updates, context);
	return hasJustFailed ? prependEffects([logEvent({ code: "reportUnreadable" })], next) : next;
}
