// Pure: the text of the preflight check that ends `up`.

import { isInReserve } from "../episode/budget";
import type { Settings } from "../settings";
import { formatPercent } from "../text";
import { formatTime } from "../time";
import type { Account } from "../usage-client";

/** What the check has found for one repository or launched session. */
export interface PreflightResult {
	name: string;
	settings: Settings;
	deadline: number | undefined;
	/** Undefined if no omp has shown its model. */
	provider: string | undefined;
	risks: string[];
}

function formatQuota({ name, windows }: Account, now: number): string {
	const rows = windows.map(({ label, percent, resetsAt }) => {
		if (resetsAt === undefined) return `${label} ${formatPercent(percent)}`;
		return resetsAt > now
			? `${label} ${formatPercent(percent)} (resets ${formatTime(resetsAt, now)})`
			: `${label} has reset`;
	});
	return `Quota used by ${name}: ${rows.join(", ")}.`;
}

function describeReserve({ weeklyReservePercent: percent }: Settings, accounts: Account[], now: number): string {
	const isReached = accounts.every(({ windows }) => windows.some(window => isInReserve(window, percent, now)));
	const status = accounts.length === 0 ? ", which needs a usage report" : isReached ? ", which is reached" : "";
	return `weeklyReservePercent is ${percent}${status}.`;
}

function listFindings(result: PreflightResult, allAccounts: Account[], now: number): string[] {
	const { settings, deadline, provider, risks } = result;
	const accounts = allAccounts.filter(
		account => account.windows.length > 0 && account.provider === (provider ?? account.provider),
	);
	return [
		...accounts.map(account => formatQuota(account, now)),
		accounts.length === 0 && "Quota: unknown, since there is no usage report.",
		settings.weeklyReservePercent > 0 && describeReserve(settings, accounts, now),
		settings.pauseAtPercent > 0 && `pauseAtPercent is ${settings.pauseAtPercent}, and pauses at a short window too.`,
		deadline !== undefined && `Work pauses at ${formatTime(deadline, now)} (--until).`,
		settings.ntfyUrl ? "Pushes: set up." : "Pushes: not set up. ntfyUrl sends them to your phone.",
		!settings.enabled && "Auto-resume is off, so a limit ends the work.",
		...risks,
	].filter(finding => typeof finding === "string");
}

/** Lists each finding once. One that does not apply to all `results` starts with the names that it applies to. */
export function formatPreflightFindings(results: PreflightResult[], accounts: Account[], now: number): string[] {
	const findings = results.flatMap(result =>
		[...new Set(listFindings(result, accounts, now))].map(text => ({ name: result.name, text })),
	);
	return [...Map.groupBy(findings, ({ text }) => text)].map(([text, group]) =>
		group.length === results.length ? text : `${group.map(({ name }) => name).join(", ")}: ${text}`,
	);
}
