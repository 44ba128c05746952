// The blocks that the extension itself imposes, for `pauseAtPercent` and for `paidUsage: wait`.

import { type AccountUsage, type Block, findBlockInReport, type ModelRef } from "../predicate";
import type { PauseCause } from "./retry-policy";
import type { Phase } from "./state";
import { isPause } from "./transition";

/** Returns a block if every account has a window at `percent` or more that has a future reset and is not overridden. */
export function findPauseBlock(
	percent: number,
	cause: PauseCause,
	target: ModelRef,
	accounts: AccountUsage[],
	overriddenUntil: Readonly<Record<string, number>>,
	now: number,
): Block | undefined {
	const markedAccounts = accounts.map(account => ({
		...account,
		windows: account.windows.map(window => {
			const isEligible = (window.resetsAt ?? 0) > now && (overriddenUntil[window.id] ?? 0) <= now;
			return { ...window, exhausted: isEligible && window.percent >= percent };
		}),
	}));
	const block = findBlockInReport(target, markedAccounts, now);
	return block && { ...block, cause };
}

/** Returns the pause that holds an agent in `phase`, if there is one. */
export function getPauseBlock(phase: Phase): Block | undefined {
	const isHeld = phase.kind === "waiting" || phase.kind === "deferred" || phase.kind === "deferralTimedOut";
	return isHeld && isPause(phase.wait.block) ? phase.wait.block : undefined;
}
