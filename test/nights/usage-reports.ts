// The real usage-client.ts, between the sessions and a cache like omp's.

import { isQuotaError } from "../../predicate";
import { SECOND } from "../../time";
import {
	createAccountsResult,
	createFailureRequirement,
	EMPTY_USAGE,
	fetchUsage,
	needsFetch,
	USAGE_POLL_INTERVAL_MS,
} from "../../usage-client";

export const READ_DURATION_MS = 0.3 * SECOND;

export const filterGatingWindows = (accounts, { model }) =>
	accounts.map(account => ({
		...account,
		windows: account.windows.filter(({ id, shared }) => shared || id === model),
	}));

export class UsageReports {
	/** When each provider's usage endpoint was requested. */
	requestTimes = { anthropic: [], openai: [] };
	#shared = {};
	#cache = {};

	constructor(
		readonly night,
		readonly clock,
		readonly provider,
	) {}

	readForFailure(failure) {
		if (!isQuotaError(failure))
			return Promise.resolve({ accounts: [], nextAt: this.clock.wall + USAGE_POLL_INTERVAL_MS });
		const credentialBlocks = this.provider.getAccounts(failure).flatMap(account => {
			const retryAfterMs = this.provider.getRetryAfterMs(account);
			return retryAfterMs ? { credentialId: account.credentialId, until: failure.at + retryAfterMs } : [];
		});
		const requirement = createFailureRequirement(failure, accounts => filterGatingWindows(accounts, failure));
		return this.#resolveAfterDelay(async () => ({
			...(await this.#readAccounts(failure, requirement)),
			credentialBlocks,
		}));
	}

	readRoutine(target, notBefore) {
		return this.#resolveAfterDelay(async () => {
			const result = await this.#readAccounts(target, { kind: "routine" });
			return { ...result, accounts: result.accounts.filter(({ fetchedAt }) => fetchedAt >= notBefore) };
		});
	}

	/** Resolves after `READ_DURATION_MS`. The clock does not advance until the caller has handled the result. */
	#resolveAfterDelay(read) {
		const { promise, resolve } = Promise.withResolvers();
		this.clock.scheduleAfter(READ_DURATION_MS, async () => {
			resolve(await read());
			for (let turn = 0; turn < 12; turn++) await undefined;
		});
		return promise;
	}

	async #readAccounts(target, requirement) {
		const usage = this.night.report === "none" ? undefined : await this.#getUsage(target.provider, requirement);
		const { accounts, ...rest } = createAccountsResult(usage, requirement, this.clock.wall);
		return { ...rest, accounts: filterGatingWindows(accounts, target) };
	}

	async #getUsage(provider, requirement) {
		const now = this.clock.wall;
		const shared = this.#shared[provider] ?? EMPTY_USAGE;
		if (!needsFetch(shared, requirement, now)) return shared;
		this.#shared[provider] = await fetchUsage(this.#createSource(provider), shared, requirement, () => now);
		return this.#shared[provider];
	}

	/** After a failed fetch, omp returns the last good report, and does not call the endpoint for a minute. */
	#createSource(provider) {
		this.#cache[provider] ??= { accounts: [], until: 0 };
		const cache = this.#cache[provider];
		return {
			invalidate: async () => {
				cache.until = 0;
			},
			reports: async () => {
				const { now } = this.clock;
				if (now < cache.until) return cache.accounts;
				this.requestTimes[provider].push(now);
				const fetched = this.provider.getReport(provider);
				cache.accounts = fetched ?? cache.accounts;
				cache.until = now + (fetched ? this.night.cacheMs : 60 * SECOND);
				return cache.accounts;
			},
		};
	}
}
