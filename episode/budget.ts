// The blocks for the user's budget: `weeklyReservePercent`, and the deadline of `up --until`.

import type { AccountUsage, Block, ModelRef, UsageWindow } from "../predicate";
import { DAY } from "../time";
import { FULL_PERCENT } from "./billing";
import { findPauseBlock } from "./pause";

/** A window with no stated duration is known to be longer than a day only while its reset is that far off. */
export function isLongWindow({ durationMs, resetsAt = 0 }: UsageWindow, now: number): boolean {
	return (durationMs ?? resetsAt - now) > DAY;
}

/** Whether `window` is longer than a day, has not reset, and has at most `reservePercent` left. */
export function isInReserve(window: UsageWindow, reservePercent: number, now: number): boolean {
	const isCurrent = (window.resetsAt ?? 0) > now;
	return (
		reservePercent > 0 && isCurrent && isLongWindow(window, now) && window.percent >= FULL_PERCENT - reservePercent
	);
}

/** Returns a block if every account has a window that is in the reserve. */
export function findReserveBlock(
	reservePercent: number,
	target: ModelRef,
	accounts: AccountUsage[],
	now: number,
): Block | undefined {
	const filteredAccounts = accounts.map(account => ({
		...account,
		windows: account.windows.filter(window => isInReserve(window, reservePercent, now)),
	}));
	return findPauseBlock(0, "reserve", target, filteredAccounts, {}, now);
}

/** The block is due at once. Its attempt is deferred for as long as the observation has `isPastDeadline`. */
export function createDeadlineBlock({ provider, model }: ModelRef, deadline: number, now: number): Block {
	const label = "Deadline";
	return { provider, model, cause: "deadline", basis: "report", label, since: now, resetAt: deadline, utilization: {} };
}
