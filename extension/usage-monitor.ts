// Observes provider responses: tracks utilization, detects billed usage, publishes successful requests to the other
// sessions, and decides whether the next request is paused.

import { FULL_PERCENT, getFullWindows } from "../episode/billing";
import { findReserveBlock } from "../episode/budget";
import type { LogEvent } from "../episode/log-event";
import { findPauseBlock } from "../episode/pause";
import type { Block, ModelRef } from "../predicate";
import type { Settings } from "../settings";
import { recordSuccessfulRequest } from "../store/successful-requests";
import { recordWeeklyUsage } from "../store/weekly-usage";
import { SECOND } from "../time";
import { type Account, findAccount, isNearExhaustion, mergeUtilization, omitReport } from "../usage-client";
import type { NextRequest } from "./agent/connection";
import { getHostStoreDirectory, type Host, runOrLogError } from "./omp/host";
import { hasOverageHeader, type ProviderResponse, parseAccountFromHeaders } from "./omp/usage";
import { scopeAccount } from "./omp/usage-report";
import { BillingTracker, getCredentialKey } from "./usage-billing";
import type { UsageReader } from "./usage-reader";

/** Its responses do not state whether credits pay for them. Its usage report does. */
const CREDITS_PROVIDER = "openai-codex";
/** Limits the writes of a run with short turns. The other sessions read the file once a second. */
const PUBLISH_INTERVAL_MS = SECOND / 2;

export class UsageMonitor {
	readonly #billing: BillingTracker;
	#headerAccounts: Account[] = [];
	/** By credential, the time from which its headers have shown a full window. */
	readonly #fullSince = new Map<string, number>();
	#publishedAt = Number.NEGATIVE_INFINITY;

	constructor(
		private readonly host: Host,
		private readonly reader: UsageReader,
		logEvent: (event: LogEvent, block: Block) => void,
	) {
		this.#billing = new BillingTracker(host, logEvent);
	}

	/** Each account's utilization according to its latest response headers, for display. */
	get headerAccounts(): Account[] {
		return this.#headerAccounts.map(omitReport);
	}

	async observeResponse(response: ProviderResponse): Promise<void> {
		const usesCredits = response.provider === CREDITS_PROVIDER;
		if (response.stage !== "completed") {
			this.#applyHeaders(response);
			if (!usesCredits) this.#recordBilling(response, hasOverageHeader(response));
			return;
		}
		if (usesCredits) this.#recordBilling(response, await this.#isPaidByCredits(response));
		this.#publishSuccess(response);
	}

	/** Returns the pause that `request` must wait for, if any. The first request of a user's prompt is never paused. */
	async findPause(
		{ target, isFirstOfRun, isUserPrompt }: NextRequest,
		{ paidUsage, pauseAtPercent }: Settings,
		overriddenUntil: Record<string, number>,
	): Promise<Block | undefined> {
		const checksBilling = paidUsage === "wait" && !(isFirstOfRun && isUserPrompt);
		const checksPercent = pauseAtPercent > 0 && !isFirstOfRun;
		if (!checksBilling && !checksPercent) return undefined;

		const accounts = this.#mergeHeaders(target, (await this.reader.readAccounts(target.provider)).accounts);
		const scopedAccounts = accounts.map(account => this.#scopeAccount(account, target));
		const findPauseAt = (percent: number, cause: "pause" | "paid") =>
			findPauseBlock(percent, cause, target, scopedAccounts, overriddenUntil, Date.now());
		const findBillingPause = () =>
			(accounts.some(({ paid }) => paid) ? findPauseAt(FULL_PERCENT, "paid") : undefined) ??
			this.#billing.findPause(target, accounts, overriddenUntil);
		const billingPause = checksBilling ? findBillingPause() : undefined;
		return billingPause ?? (checksPercent ? findPauseAt(pauseAtPercent, "pause") : undefined);
	}

	/** Returns the pause for `weeklyReservePercent`, if any. */
	async findReservePause(target: ModelRef, reservePercent: number): Promise<Block | undefined> {
		const accounts = this.#mergeHeaders(target, (await this.reader.readAccounts(target.provider)).accounts);
		const scopedAccounts = accounts.map(account => this.#scopeAccount(account, target));
		return findReserveBlock(reservePercent, target, scopedAccounts, Date.now());
	}

	#scopeAccount(account: Account, target: ModelRef) {
		return scopeAccount(this.host.modules, account, target, "counting");
	}

	#hasFullWindow(account: Account | undefined, target: ModelRef): boolean {
		// Scoping only removes windows, and this runs for every response.
		if (!account?.windows.some(({ percent }) => percent >= FULL_PERCENT)) return false;
		return getFullWindows(this.#scopeAccount(account, target), Date.now()).length > 0;
	}

	/** Returns the accounts of `provider`: `reportedAccounts`, updated from the response headers. */
	#mergeHeaders({ provider }: ModelRef, reportedAccounts = this.reader.getCachedAccounts(provider)): Account[] {
		return mergeUtilization(reportedAccounts, this.#headerAccounts).filter(account => account.provider === provider);
	}

	/** Returns the account of `response`, if the headers of that same request stated its utilization. */
	#findCurrentHeaders(response: ProviderResponse): Account | undefined {
		const account = findAccount(this.#headerAccounts, response);
		return account && account.fetchedAt >= response.requestedAt ? account : undefined;
	}

	#applyHeaders(response: ProviderResponse): void {
		const account = parseAccountFromHeaders(this.host, response, findAccount(this.#headerAccounts, response));
		const changesBilling = account.paid !== undefined || this.#billing.isBilled(response);
		if (account.windows.length === 0 && !changesBilling) return;
		this.#headerAccounts = mergeUtilization(this.#headerAccounts, [account]);
		runOrLogError(this.host, "store the weekly usage", () =>
			recordWeeklyUsage(getHostStoreDirectory(this.host), account),
		);
		const key = getCredentialKey(response);
		// A handshake states the utilization before its request. HTTP headers can already include the request.
		const measuredAt = response.stage === "handshake" ? response.requestedAt : account.fetchedAt + 1;
		if (!this.#hasFullWindow(account, response)) this.#fullSince.delete(key);
		else if (!this.#fullSince.has(key)) this.#fullSince.set(key, measuredAt);
	}

	#recordBilling(response: ProviderResponse, isBilled: boolean): void {
		if (isBilled) this.#billing.recordBilled(response, this.#mergeHeaders(response));
		else this.#billing.recordUnbilled(response);
	}

	/** Whether the account of `response` has credits that are not yet in use, and a window near exhaustion. */
	#isNearBilling(response: ProviderResponse): boolean {
		const account = findAccount(this.#mergeHeaders(response), response);
		if (account?.paid !== "funded" || this.#billing.isBilled(response)) return false;
		return isNearExhaustion(this.#scopeAccount(account, response), Date.now());
	}

	/**
	 * A request that fills a window can be the last within the plan. It is billed only if the usage report says so, or
	 * if the account has credits and the window was full before it. Over a WebSocket, most requests have no headers.
	 */
	async #isPaidByCredits(response: ProviderResponse): Promise<boolean> {
		const currentHeaders = this.#findCurrentHeaders(response);
		if (currentHeaders && !this.#hasFullWindow(currentHeaders, response)) return false;
		const wasFull = (this.#fullSince.get(getCredentialKey(response)) ?? Infinity) <= response.requestedAt;
		const kind = !currentHeaders && this.#isNearBilling(response) ? "billing" : "routine";
		const { accounts } = await this.reader.readAccounts(response.provider, { kind });
		const paid = findAccount(accounts, response)?.paid;
		const isFull = this.#hasFullWindow(findAccount(this.#mergeHeaders(response, accounts), response), response);
		return isFull && (paid === "inUse" || (paid === "funded" && wasFull));
	}

	/** Tells the other sessions that quota is available, unless `response` was billed or used the last of it. */
	#publishSuccess(response: ProviderResponse): void {
		if (performance.now() - this.#publishedAt < PUBLISH_INTERVAL_MS) return;
		if (this.#billing.isBilled(response) || this.#hasFullWindow(this.#findCurrentHeaders(response), response)) return;
		this.#publishedAt = performance.now();
		const { provider, model, credentialId, requestedAt } = response;
		const account = findAccount(this.#mergeHeaders(response), response);
		const windowIds = account ? this.#scopeAccount(account, response).windows.map(({ id }) => id) : [];
		recordSuccessfulRequest(getHostStoreDirectory(this.host), {
			provider,
			model,
			credentialId,
			requestedAt,
			windowIds,
		});
	}
}
