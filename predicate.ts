// Pure: classifies a failure against usage reports. A report determines when to attempt a resume, and the provider's
// response to that attempt determines whether the block has ended.

import { getBackoffDelay } from "./backoff";
import { type BlockCause, getRetryPolicy, type ResetBasis } from "./episode/retry-policy";
import { HOUR, MINUTE, SECOND } from "./time";

export interface ModelRef {
	provider: string;
	model: string;
}

/** A request that did not produce a complete response. */
export interface Failure extends Readonly<ModelRef> {
	/** `billingCap` is a quota error that is worded as a lack of credit. `other` is never retried. */
	readonly kind: "limit" | "billingCap" | "transient" | "credential" | "emptyResponse" | "truncation" | "other";
	readonly status?: number;
	/** The start of the provider's error message. */
	readonly detail: string;
	readonly requestedAt: number;
	readonly at: number;
	/** The retry delay that the error states. */
	readonly retryAfterMs?: number;
	/** omp's id for the credential that was rejected. */
	readonly credentialId?: number;
	/** For a `credential` failure: the fingerprints of all the provider's credentials. */
	readonly fingerprints?: string[];
	/** omp ended the run without rotating to the user's other credentials, as it does after an error in mid-stream. */
	readonly hasUntriedCredentials?: boolean;
}

export interface UsageWindow {
	id: string;
	label: string;
	percent: number;
	exhausted: boolean;
	/** The window applies to every model of the provider, unlike the weekly cap on Opus. */
	shared?: boolean;
	resetsAt?: number;
	durationMs?: number;
}

/** One account's usage report, with only the windows that gate the model in use. */
export interface AccountUsage {
	id: string;
	name: string;
	credentialId?: number;
	windows: UsageWindow[];
}

export interface ProviderQuota {
	/** The accounts whose usage reports are readable. */
	accounts: AccountUsage[];
	/** The credentials that the provider has rejected with a retry delay. */
	credentialBlocks?: { credentialId: number; until: number }[];
}

/** Percent used, by account id and then by window id. */
export type UtilizationByAccount = Record<string, Record<string, number>>;

/** What prevents a model's requests from succeeding, and until when. */
export interface Block extends ModelRef {
	cause: BlockCause;
	basis: ResetBasis;
	label: string;
	window?: string;
	shared?: boolean;
	/** The error is a 429 that omp does not recognize as a usage limit, so usage reports do not describe it. */
	isFromGateway?: boolean;
	/** Set if the provider has several accounts. */
	accountName?: string;
	credentialId?: number;
	since: number;
	resetAt: number;
	/** The highest utilization since the block began, for the windows whose drop would end it. */
	utilization: UtilizationByAccount;
}

/**
 * `quotaAvailable`: a current usage report shows no window to wait for. `noEvidence`: a billing cap has neither a retry
 * delay nor a usage report.
 */
export type Classification = { kind: "block"; block: Block } | { kind: "quotaAvailable" | "noEvidence" };

/** When one account has quota again, and the window that determines that time. */
export interface Reset {
	at: number;
	basis: Block["basis"];
	window?: UsageWindow;
	account?: AccountUsage;
	/** Set for a credential that has no usage report. */
	credentialId?: number;
}

/** A retry delay and a reported reset this close describe the same window. */
const MAX_CLOCK_SKEW_MS = 15 * MINUTE;
/** Two values for one reset differ by seconds, or by up to a minute if the provider rounds its retry delay. */
export const SAME_RESET_TOLERANCE_MS = MINUTE;
/** A limit can persist 15 minutes past its reset, while the report shows 100% with the next period's reset. */
export const LATE_RESET_GRACE_MS = 20 * MINUTE;
/** Providers reject requests before the reported utilization reaches 100%. */
export const NEAR_EXHAUSTION_PERCENT = 90;
const DEFAULT_WINDOW_MS = 5 * HOUR;

export const isQuotaError = ({ kind }: Failure): boolean => kind === "limit" || kind === "billingCap";
/** Whether a reset or the end of an outage can resolve the failure. */
export const isWaitable = (failure: Failure): boolean => isQuotaError(failure) || failure.kind === "transient";
export const isIncompleteResponse = ({ kind }: Failure): boolean => kind === "emptyResponse" || kind === "truncation";
/** Whether the same request can succeed with no action by the user. */
export const isRetryable = (failure: Failure): boolean => isWaitable(failure) || isIncompleteResponse(failure);
/** Whether the failure is a limit only if the usage report shows an exhausted window. */
export const needsExhaustedWindow = ({ kind, retryAfterMs }: Failure): boolean =>
	kind === "billingCap" && retryAfterMs === undefined;
export const isSameModel = (a: ModelRef, b: ModelRef): boolean => a.provider === b.provider && a.model === b.model;
/** Whether `block` applies to `target`. */
export const isModelBlocked = (block: Block, target: ModelRef): boolean =>
	isSameModel(block, target) || (block.provider === target.provider && block.shared === true);
/**
 * Returns the models of `blocks`, and each `rejected` model of the same providers: without a usage report, any limit
 * may be shared.
 */
export const getUnblockedModels = (blocks: Block[], rejected: ModelRef[]): ModelRef[] => [
	...blocks,
	...rejected.filter(({ provider }) => blocks.some(block => block.provider === provider)),
];
export const getRetryAfterTime = ({ at, retryAfterMs }: Failure): number | undefined =>
	retryAfterMs === undefined ? undefined : at + retryAfterMs;

export const findEarliestReset = (resets: Reset[]): Reset | undefined => resets.toSorted((a, b) => a.at - b.at)[0];

/** Resets fall on whole seconds, and a report can state one a little early. */
const roundUpToSecond = (at: number): number => Math.ceil(at / SECOND) * SECOND;

function getWindowReset(window: UsageWindow, since: number, skewMs = 0): Reset {
	if (window.resetsAt === undefined) {
		return { window, at: since + (window.durationMs ?? DEFAULT_WINDOW_MS), basis: "latest" };
	}
	const at = Math.max(since, roundUpToSecond(window.resetsAt) + skewMs);
	return { window, at, basis: window.exhausted ? "report" : "meter" };
}

/** Returns the latest reset among `windows`. A window with no stated reset is used only if no other has one. */
export function findLatestReset(windows: UsageWindow[], since: number, skewMs = 0): Reset | undefined {
	const resets = windows.map(window => getWindowReset(window, since, skewMs)).sort((a, b) => a.at - b.at);
	return resets.findLast(({ basis }) => basis !== "latest") ?? resets.at(-1);
}

export const getExhaustedWindows = (account: AccountUsage): UsageWindow[] =>
	account.windows.filter(window => window.exhausted);

/** Returns the window that resets at about `end`. Its utilization can be well under 100%. */
function findWindowByReset(end: number, windows: UsageWindow[]): (UsageWindow & { resetsAt: number }) | undefined {
	const timedWindows = windows.flatMap(({ resetsAt, ...window }) =>
		resetsAt === undefined ? [] : { ...window, resetsAt },
	);
	const getDistance = (window: { resetsAt: number }) => Math.abs(window.resetsAt - end);
	const nearWindows = timedWindows
		.filter(window => getDistance(window) <= MAX_CLOCK_SKEW_MS)
		.sort((a, b) => getDistance(a) - getDistance(b));
	return nearWindows.find(window => window.exhausted) ?? nearWindows[0];
}

/**
 * Returns the reset on the local clock. The retry delay is relative, and so independent of clock skew, but it is
 * rounded: to a second, or by Codex to a minute. The `reported` time is used if it lies within that rounding.
 */
function refineResetTime(failure: Failure, retryAfterMs: number, reported: number): number {
	const exact = roundUpToSecond(reported);
	const retryAfter = failure.at + retryAfterMs;
	if (retryAfterMs % MINUTE === 0 && Math.abs(exact - retryAfter) < MINUTE) return exact;
	return exact > failure.requestedAt + retryAfterMs - SECOND && exact <= retryAfter ? exact : retryAfter;
}

function getResetWithRetryAfter(failure: Failure, retryAfterMs: number, windows: UsageWindow[]): Reset {
	const retryAfter: Reset = { at: failure.at + retryAfterMs, basis: "refusal" };
	const exhausted = windows.filter(window => window.exhausted);
	const matchingWindow = findWindowByReset(retryAfter.at, windows);
	if (matchingWindow) {
		const end = refineResetTime(failure, retryAfterMs, matchingWindow.resetsAt);
		const last =
			findLatestReset([...exhausted, matchingWindow], failure.at, end - roundUpToSecond(matchingWindow.resetsAt)) ??
			retryAfter;
		return last.basis === "meter" ? { ...last, basis: "refusal" } : last;
	}
	const reported = findLatestReset(exhausted, failure.at);
	if (reported?.basis === "latest") return { ...reported, at: retryAfter.at, basis: "report" };
	// Some providers state a retry delay that is far too short.
	return reported && reported.at > retryAfter.at ? reported : retryAfter;
}

function getResetWithoutRetryAfter(since: number, windows: UsageWindow[]): Reset | undefined {
	const exhausted = windows.filter(window => window.exhausted);
	const isCurrent = ({ resetsAt = 0 }: UsageWindow) => resetsAt > since - MAX_CLOCK_SKEW_MS;
	const nearlyExhausted = windows.filter(window => window.percent >= NEAR_EXHAUSTION_PERCENT && isCurrent(window));
	return (
		findLatestReset(exhausted, since) ?? findEarliestReset(nearlyExhausted.map(window => getWindowReset(window, since)))
	);
}

function findRejectedAccount({ credentialId }: Failure, accounts: AccountUsage[]): AccountUsage | undefined {
	const hasCredentialIds = credentialId !== undefined && accounts.some(account => account.credentialId !== undefined);
	if (hasCredentialIds) return accounts.find(account => account.credentialId === credentialId);
	return accounts.find(account => getExhaustedWindows(account).length > 0) ?? accounts[0];
}

function getReportedReset(
	account: AccountUsage,
	failure: Failure,
	blockedUntil: number | undefined,
	canSwitchCredential: boolean,
): Reset | undefined {
	const exhausted = findLatestReset(getExhaustedWindows(account), failure.at);
	if (exhausted?.basis === "latest" && blockedUntil !== undefined)
		return { ...exhausted, at: blockedUntil, basis: "report" };
	// The provider has rejected this credential too, with no retry delay.
	const wasRejectedWithoutDelay =
		failure.retryAfterMs === undefined && !canSwitchCredential && blockedUntil === undefined;
	return wasRejectedWithoutDelay ? getResetWithoutRetryAfter(failure.at, account.windows) : exhausted;
}

/** Returns the reset of each other account: from its usage report, or else from its retry delay. */
function getOtherAccountResets(
	failure: Failure,
	{ accounts, credentialBlocks = [] }: ProviderQuota,
	rejected: AccountUsage | undefined,
	canSwitchCredential: boolean,
): Reset[] {
	const others = accounts.filter(account => account !== rejected);
	const reported = others.flatMap(account => {
		const credentialBlock = credentialBlocks.find(({ credentialId }) => credentialId === account.credentialId);
		const reset = getReportedReset(account, failure, credentialBlock?.until, canSwitchCredential);
		return reset ? { ...reset, account } : [];
	});
	const explained = [
		failure.credentialId,
		rejected?.credentialId,
		...reported.map(({ account }) => account.credentialId),
	];
	const unexplained = credentialBlocks.filter(({ credentialId }) => !explained.includes(credentialId));
	const retryAfter = failure.credentialId === undefined ? [] : unexplained;
	return [
		...reported,
		...retryAfter.map(({ until, credentialId }): Reset => ({ at: until, basis: "refusal", credentialId })),
	];
}

/** Returns the utilization of each account's blocking windows, or of all its windows if none is blocking. */
export function getUtilization(
	accounts: AccountUsage[],
	isBlocking: (window: UsageWindow, account: AccountUsage) => boolean,
): UtilizationByAccount {
	const rows = accounts.map(account => {
		const blocking = account.windows.filter(window => isBlocking(window, account));
		const monitored = blocking.length > 0 ? blocking : account.windows;
		return [account.id, Object.fromEntries(monitored.map(({ id, percent }) => [id, percent]))];
	});
	return Object.fromEntries(rows);
}

export function createBlock(
	reset: Reset,
	{ provider, model }: ModelRef,
	since: number,
	accounts: AccountUsage[],
): Block {
	const { window, account } = reset;
	return {
		provider,
		model,
		cause: "limit",
		basis: reset.basis,
		label: window?.label ?? `${provider} usage`,
		window: window?.id,
		shared: window?.shared,
		accountName: accounts.length > 1 ? account?.name : undefined,
		credentialId: account?.credentialId ?? reset.credentialId,
		since,
		resetAt: reset.at,
		utilization: getUtilization(accounts, ({ id, exhausted }) => exhausted || id === window?.id),
	};
}

/** Returns a block with no known reset, which ends after the backoff for `failureCount` consecutive failures. */
export function createBackoffBlock(cause: BlockCause, failure: Failure, failureCount = 1): Block {
	const delayMs = getBackoffDelay(getRetryPolicy({ cause, basis: "nothing" }).backoff, failureCount);
	const block = createBlock({ at: failure.at + delayMs, basis: "nothing" }, failure, failure.at, []);
	return cause === "limit" ? block : { ...block, cause, label: failure.provider };
}

/** Returns the block for a quota error or a transient one, without a usage report. */
export function createBlockFromFailure(failure: Failure): Block {
	const retryAfterAt = getRetryAfterTime(failure);
	const isFromGateway = (failure.kind === "transient" && failure.status === 429) || undefined;
	const isLimit = isQuotaError(failure) || (isFromGateway && retryAfterAt !== undefined);
	const block = { ...createBackoffBlock(isLimit ? "limit" : "outage", failure), isFromGateway };
	return retryAfterAt === undefined ? block : { ...block, basis: "refusal", resetAt: retryAfterAt };
}

/** Returns the reset of each account that has an exhausted window. */
function getExhaustedResets(accounts: AccountUsage[], now: number): Reset[] {
	return accounts.flatMap(account => {
		const reset = findLatestReset(getExhaustedWindows(account), now);
		return reset ? { ...reset, account } : [];
	});
}

/** Returns the block that usage reports show without any failure: every account has an exhausted window. */
export function findBlockInReport(target: ModelRef, accounts: AccountUsage[], now: number): Block | undefined {
	const resets = getExhaustedResets(accounts, now);
	const first = resets.length === accounts.length ? findEarliestReset(resets) : undefined;
	return first && createBlock(first, target, now, accounts);
}

function getOwnReset(failure: Failure, windows: UsageWindow[]): Reset | undefined {
	if (failure.retryAfterMs !== undefined) return getResetWithRetryAfter(failure, failure.retryAfterMs, windows);
	if (failure.kind !== "billingCap") return getResetWithoutRetryAfter(failure.at, windows);
	return findLatestReset(
		windows.filter(window => window.exhausted),
		failure.at,
	);
}

/** Classifies a billing cap on an account with no exhausted window. Another account's window may still reset. */
function classifyBillingCap(failure: Failure, accounts: AccountUsage[], rejected?: AccountUsage): Classification {
	const reset = findEarliestReset(getExhaustedResets(accounts, failure.at));
	if (reset) return { kind: "block", block: createBlock(reset, failure, failure.at, accounts) };
	return { kind: rejected ? "quotaAvailable" : "noEvidence" };
}

/**
 * Classifies a `failure` for which `isWaitable` holds. `usage` has the reports that are as recent as its request. With
 * `canSwitchCredential`, an account that has quota available ends the block immediately.
 */
export function classifyFailure(
	failure: Failure,
	usage: ProviderQuota,
	canSwitchCredential = failure.hasUntriedCredentials === true,
): Classification {
	if (!isQuotaError(failure)) return { kind: "block", block: createBlockFromFailure(failure) };
	const { accounts } = usage;
	const account = findRejectedAccount(failure, accounts);
	const own = getOwnReset(failure, account?.windows ?? []);
	if (!own && failure.kind === "billingCap") return classifyBillingCap(failure, accounts, account);
	if (!own) return account ? { kind: "quotaAvailable" } : { kind: "block", block: createBlockFromFailure(failure) };

	const resets = [{ ...own, account }, ...getOtherAccountResets(failure, usage, account, canSwitchCredential)];
	const hasAvailableAccount = accounts.some(other => other !== account && getExhaustedWindows(other).length === 0);
	if (canSwitchCredential && hasAvailableAccount) resets.push({ ...own, account, at: failure.at });
	return { kind: "block", block: createBlock(findEarliestReset(resets) ?? own, failure, failure.at, accounts) };
}

/**
 * Whether another account has quota available and no retry delay, although omp reports only the error of the last
 * credential that it used. That account may have reset between its rejection and its usage report.
 */
export function hasUnexplainedRejection(failure: Failure, { accounts, credentialBlocks = [] }: ProviderQuota): boolean {
	const rejected = findRejectedAccount(failure, accounts);
	return accounts.some(
		account =>
			account !== rejected &&
			!credentialBlocks.some(({ credentialId }) => credentialId === account.credentialId) &&
			getResetWithoutRetryAfter(failure.at, account.windows) === undefined,
	);
}

/** Whether usage reports that predate `failure` already show its window, with a reset that is still ahead. */
export function isFailureExplained(accounts: AccountUsage[], failure: Failure): boolean {
	const classification = classifyFailure(failure, { accounts });
	if (classification.kind !== "block" || classification.block.basis === "meter") return false;
	const windows = accounts.flatMap(account => account.windows).filter(({ id }) => id === classification.block.window);
	return windows.length > 0 && windows.every(({ resetsAt = 0 }) => resetsAt > failure.at);
}
