// Estimates how long requests are billed, after one that extra usage or credits paid for.

import {
	type AccountUsage,
	type Block,
	createBlock,
	findEarliestReset,
	findLatestReset,
	type ModelRef,
	type Reset,
	type UsageWindow,
} from "../predicate";
import { HOUR } from "../time";

export const FULL_PERCENT = 100;

/** How long billing is assumed to last if no window resets sooner. */
const MAX_UNEXPLAINED_BILLING_MS = 5 * HOUR;

/** Names the block, and is the key of its pause override, when it ends at no window's reset. */
const EXTRA_USAGE_WINDOW: UsageWindow = { id: "extra-usage", label: "Extra usage", percent: 0, exhausted: false };

/** Returns the windows at 100%. Codex does not mark one as `exhausted` while credits pay for requests. */
export function getFullWindows(account: AccountUsage | undefined, now: number): UsageWindow[] {
	return account?.windows.filter(({ percent, resetsAt = 0 }) => percent >= FULL_PERCENT && resetsAt > now) ?? [];
}

/**
 * Returns the period for which `account`, one of `accounts`, is billed after a request at `billedAt`. It ends when the
 * last full window resets, and its `basis` is then `report`. With no full window, it ends at the next reset of any.
 */
export function createBillingBlock(
	target: ModelRef,
	account: AccountUsage | undefined,
	accounts: AccountUsage[],
	billedAt: number,
): Block {
	const fullWindows = getFullWindows(account, billedAt).map(window => ({ ...window, exhausted: true }));
	const windowResets = (account?.windows ?? [])
		.filter(({ resetsAt = 0 }) => resetsAt > billedAt)
		.flatMap(window => findLatestReset([{ ...window, exhausted: false }], billedAt) ?? []);
	const timeout: Reset = { at: billedAt + MAX_UNEXPLAINED_BILLING_MS, basis: "latest", window: EXTRA_USAGE_WINDOW };
	const reset = findLatestReset(fullWindows, billedAt) ?? findEarliestReset([...windowResets, timeout]) ?? timeout;
	return { ...createBlock({ ...reset, account: account }, target, billedAt, accounts), cause: "paid" };
}
