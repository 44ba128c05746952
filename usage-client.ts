// Decides when to fetch a usage report and which reports are fresh enough. Reads go through omp's cache at an interval
// that all sessions share, and a block forces one uncached fetch at most.

import type { UsageReportError } from "./episode/log-event";
import {
	type AccountUsage,
	type Failure,
	isFailureExplained,
	NEAR_EXHAUSTION_PERCENT,
	type UsageWindow,
} from "./predicate";
import { HOUR, MINUTE, SECOND } from "./time";

/** The parts of omp's usage report that its scoping rules read. Only extension/omp/ interprets them. */
export interface SourceReport {
	limits: { id: string }[];
	metadata: Record<string, unknown>;
}

/** One account's usage report. */
export interface Account {
	provider: string;
	id: string;
	name: string;
	credentialId?: number;
	fetchedAt: number;
	/** Every window, for display. `report` determines which of them gate a model. */
	windows: (Omit<UsageWindow, "shared"> & { scope: { shared?: boolean; [key: string]: unknown } })[];
	/** Whether extra usage or credits would pay for requests past an exhausted window, or are paying now. */
	paid?: "funded" | "inUse";
	/** How many credits for resetting a limit early the account has. */
	savedResetCount?: number;
	/** Absent from an account that is only displayed, and from one that an earlier release stored. */
	report?: SourceReport;
}

/** The reports of one provider that all sessions share. */
export interface ProviderUsage {
	accounts: Account[];
	nextReadAt: number;
	forcedAt: number;
}

/** omp's usage reports for one provider. */
export interface UsageSource {
	/** Reads omp's cache while that is fresh. After a failed fetch, omp returns the last good report, however old. */
	reports(): Promise<Account[]>;
	invalidate(): Promise<void>;
}

export type FreshnessRequirement =
	/** Requires a report as new as the failed request, or a recent one that already explains the failure. */
	| { kind: "failure"; failure: Failure; scopeAccounts(accounts: Account[]): AccountUsage[] }
	/** Accepts any report from the last poll interval. */
	| { kind: "routine" }
	/** Like `routine`, but forces a fetch once the reports are older than `BILLING_POLL_INTERVAL_MS`. */
	| { kind: "billing" };

export interface AccountsResult {
	accounts: Account[];
	problem?: UsageReportError;
	/** Time of the next shared read. */
	nextAt: number;
}

/** Slightly longer than omp's own 5-minute poll, so that a read hits omp's cache while a terminal is open. */
export const USAGE_POLL_INTERVAL_MS = 5.5 * MINUTE;
const MIN_READ_INTERVAL_MS = 30 * SECOND;
/** Sessions and attempts reach one block at different times, so failures within this interval share one forced fetch. */
const FORCED_READ_INTERVAL_MS = HOUR;
const BILLING_POLL_INTERVAL_MS = MINUTE;

export const EMPTY_USAGE: ProviderUsage = { accounts: [], nextReadAt: 0, forcedAt: 0 };

/** `scopeAccounts` reduces each account to the windows that gate the model of `failure`. */
export function createFailureRequirement(
	failure: Failure,
	scopeAccounts: (accounts: Account[]) => AccountUsage[],
): FreshnessRequirement {
	return { kind: "failure", failure, scopeAccounts };
}

/** Whether `timestamp` is under `maxAgeMs` old. A future timestamp predates a clock rollback, and is rejected. */
function isRecent(timestamp: number, maxAgeMs: number, now: number): boolean {
	return timestamp > now - maxAgeMs && timestamp <= now + SECOND;
}

const getRecentAccounts = ({ accounts }: ProviderUsage, now: number): Account[] =>
	accounts.filter(({ fetchedAt }) => isRecent(fetchedAt, USAGE_POLL_INTERVAL_MS, now));

function getFreshAccounts(usage: ProviderUsage, requirement: FreshnessRequirement, now: number): Account[] {
	const recentAccounts = getRecentAccounts(usage, now);
	if (requirement.kind !== "failure") return recentAccounts;
	const { failure, scopeAccounts } = requirement;
	if (isFailureExplained(scopeAccounts(recentAccounts), failure)) return recentAccounts;
	return recentAccounts.filter(({ fetchedAt }) => fetchedAt >= failure.requestedAt);
}

export function isNearExhaustion({ windows }: AccountUsage, now: number): boolean {
	const current = windows.filter(({ resetsAt, exhausted }) => (resetsAt === undefined ? exhausted : resetsAt > now));
	return current.some(({ percent }) => percent >= NEAR_EXHAUSTION_PERCENT);
}

/**
 * Returns the accounts that meet `requirement`, and omits the others. If none does, it falls back to recent reports
 * with a gating window near exhaustion: a report from before a failure cannot prove that quota is available.
 */
export function getUsableAccounts(usage: ProviderUsage, requirement: FreshnessRequirement, now: number): Account[] {
	const accounts = getFreshAccounts(usage, requirement, now);
	if (accounts.length > 0 || requirement.kind !== "failure") return accounts;
	return getRecentAccounts(usage, now).filter(account =>
		requirement.scopeAccounts([account]).some(scoped => isNearExhaustion(scoped, now)),
	);
}

/** `usage` is undefined if omp has no usage report for the provider. */
export function createAccountsResult(
	usage: ProviderUsage | undefined,
	requirement: FreshnessRequirement,
	now: number,
): AccountsResult {
	if (!usage) return { accounts: [], problem: "none", nextAt: now + USAGE_POLL_INTERVAL_MS };
	const accounts = getUsableAccounts(usage, requirement, now);
	const nextAt = usage.nextReadAt > now ? usage.nextReadAt : now + USAGE_POLL_INTERVAL_MS;
	return { accounts, problem: accounts.length > 0 ? undefined : "failed", nextAt };
}

/** Whether a fetch was forced recently, and every report predates it. */
function hasForcedFetchFailed({ accounts, forcedAt }: ProviderUsage, now: number): boolean {
	return isRecent(forcedAt, USAGE_POLL_INTERVAL_MS, now) && accounts.every(({ fetchedAt }) => fetchedAt < forcedAt);
}

/** Returns false if the shared `usage` meets `requirement`, or if a failed fetch is not yet due for a retry. */
export function needsFetch(usage: ProviderUsage, requirement: FreshnessRequirement, now: number): boolean {
	const isReadDue = now >= usage.nextReadAt || usage.nextReadAt > now + USAGE_POLL_INTERVAL_MS;
	if (requirement.kind === "routine") return isReadDue;
	// The last fetch failed. A fetch for each failed request would keep a rate-limited endpoint from recovering.
	if (getRecentAccounts(usage, now).length === 0) return isReadDue;
	if (requirement.kind === "failure") {
		return getFreshAccounts(usage, requirement, now).length === 0 && (isReadDue || !hasForcedFetchFailed(usage, now));
	}
	const lastFetchTimes = [usage.forcedAt, ...usage.accounts.map(({ fetchedAt }) => fetchedAt)];
	return !lastFetchTimes.some(time => isRecent(time, BILLING_POLL_INTERVAL_MS, now));
}

function applyReports(usage: ProviderUsage, accounts: Account[], now: number): ProviderUsage {
	const hasFailed = accounts.length === 0;
	const updated = { ...usage, accounts: hasFailed ? usage.accounts : accounts };
	const oldestFetchedAt = Math.min(now, ...getRecentAccounts(updated, now).map(({ fetchedAt }) => fetchedAt));
	return {
		...updated,
		nextReadAt: Math.max((hasFailed ? now : oldestFetchedAt) + USAGE_POLL_INTERVAL_MS, now + MIN_READ_INTERVAL_MS),
	};
}

/** Reads `source`, and returns the new value for `shared`. The caller must hold the provider's lock. */
export async function fetchUsage(
	source: UsageSource,
	shared: ProviderUsage,
	requirement: FreshnessRequirement,
	getTime: () => number,
): Promise<ProviderUsage> {
	const cached = await source.reports();
	const usage = applyReports(shared, cached, getTime());
	// An empty `cached` means that omp's own fetch has just failed, so a forced fetch would only repeat it.
	const isStale = requirement.kind !== "routine" && cached.length > 0 && needsFetch(usage, requirement, getTime());
	const isThrottled = requirement.kind === "failure" && isRecent(usage.forcedAt, FORCED_READ_INTERVAL_MS, getTime());
	if (!isStale || isThrottled) return usage;
	await source.invalidate();
	return applyReports({ ...usage, forcedAt: getTime() }, await source.reports(), getTime());
}

/** Returns the account that a request's credential belongs to. Without an id on both sides, only a sole account matches. */
export function findAccount(
	accounts: Account[],
	{ provider, credentialId }: Pick<Account, "provider" | "credentialId">,
): Account | undefined {
	const candidates = accounts.filter(account => account.provider === provider);
	return candidates.find(account =>
		credentialId === undefined || account.credentialId === undefined
			? candidates.length === 1
			: account.credentialId === credentialId,
	);
}

export const omitReport = ({ report: _, ...account }: Account): Account => account;

/** Response headers of a credential with no identity, and all of those that release 0.1 stored, have this name. */
export const UNNAMED_ACCOUNT = "current login";

function isSameAccount(a: Account, b: Account): boolean {
	if (a.provider !== b.provider) return false;
	if (a.credentialId !== undefined && b.credentialId !== undefined) return a.credentialId === b.credentialId;
	return a.id === b.id || a.name === b.name || [a.name, b.name].includes(UNNAMED_ACCOUNT);
}

function mergeById<Row extends { id: string }>(older: Row[], newer: Row[] = []): Row[] {
	return [...new Map([...older, ...newer].map(row => [row.id, row])).values()];
}

function mergeAccount(older: Account, newer: Account): Account {
	return {
		...older,
		fetchedAt: newer.fetchedAt,
		windows: mergeById(older.windows, newer.windows),
		paid: newer.paid ?? (older.paid && "funded"),
		report: older.report && { ...older.report, limits: mergeById(older.report.limits, newer.report?.limits) },
	};
}

/** Applies each of `updates` that is newer than its account. An update may have only some of the account's windows. */
export function mergeUtilization(accounts: Account[], updates: Account[]): Account[] {
	const merged = [...accounts];
	for (const update of updates.toSorted((a, b) => a.fetchedAt - b.fetchedAt)) {
		const index = merged.findIndex(account => isSameAccount(account, update));
		const account = merged[index];
		if (!account) merged.push(update);
		else if (account.fetchedAt <= update.fetchedAt) merged[index] = mergeAccount(account, update);
	}
	return merged;
}
