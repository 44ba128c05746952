// Connects usage-client.ts to omp's usage reports, and to the file through which the sessions share them.

import { withTimeout } from "../async";
import type { UsageResult } from "../episode/state";
import { type AccountUsage, type Failure, isQuotaError, type ModelRef } from "../predicate";
import { getUsagePath, readUsageFile, writeProviderUsage } from "../store/usage-file";
import { recordWeeklyUsage } from "../store/weekly-usage";
import { SECOND } from "../time";
import {
	type Account,
	type AccountsResult,
	createAccountsResult,
	createFailureRequirement,
	EMPTY_USAGE,
	type FreshnessRequirement,
	fetchUsage,
	needsFetch,
	type ProviderUsage,
	USAGE_POLL_INTERVAL_MS,
	type UsageSource,
} from "../usage-client";
import { getHostStoreDirectory, type Host, logError, runOrLogError, withLock } from "./omp/host";
import { createUsageSource, getCredentialBlocks } from "./omp/usage";
import { scopeAccount } from "./omp/usage-report";

/** Longer than omp's own timeout of 10 s for each account's report. */
const READ_TIMEOUT_MS = 15 * SECOND;

export class UsageReader {
	/** By provider, the last usage that this session fetched. Replaces the shared file if that is not usable. */
	readonly #fetchedUsage = new Map<string, ProviderUsage>();
	/** By provider, the read in progress, which the next read waits for. */
	readonly #pendingReads = new Map<string, Promise<unknown>>();

	constructor(private readonly host: Host) {}

	/** Returns the accounts that meet `requirement`. Never rejects: an error is returned as `problem`. */
	async readAccounts(
		provider: string,
		requirement: FreshnessRequirement = { kind: "routine" },
	): Promise<AccountsResult> {
		const source = runOrLogError(this.host, "find the usage report", () => createUsageSource(this.host, provider));
		const usage =
			source && ((await withTimeout(READ_TIMEOUT_MS, this.#readUsage(source, provider, requirement))) ?? EMPTY_USAGE);
		return createAccountsResult(usage, requirement, Date.now());
	}

	/** Returns the accounts of the last read by any session, however old. Makes no request. */
	getCachedAccounts(provider: string): Account[] {
		return this.#getSharedUsage(provider).accounts;
	}

	/** Returns the evidence for classifying `failure`. */
	async readForFailure(failure: Failure): Promise<UsageResult> {
		if (!isQuotaError(failure)) return { accounts: [], nextAt: Date.now() + USAGE_POLL_INTERVAL_MS };
		const scopeAccounts = (accounts: Account[]) => this.#scopeAccounts(accounts, failure, "gating");
		const requirement = createFailureRequirement(failure, scopeAccounts);
		const { accounts, problem, nextAt } = await this.readAccounts(failure.provider, requirement);
		const logins = scopeAccounts(accounts);
		const credentialBlocks = runOrLogError(this.host, "read the credential blocks", () =>
			getCredentialBlocks(this.host, failure),
		);
		return {
			accounts: logins,
			credentialBlocks,
			nextAt,
			problem: problem ?? (logins.length === 0 ? "none" : undefined),
		};
	}

	/** Returns the routine reports for `target`, without those fetched before `notBefore`. */
	async readRoutine(target: ModelRef, notBefore: number): Promise<UsageResult> {
		const { accounts, ...result } = await this.readAccounts(target.provider);
		const freshAccounts = accounts.filter(({ fetchedAt }) => fetchedAt >= notBefore);
		return { ...result, accounts: this.#scopeAccounts(freshAccounts, target, "counting") };
	}

	/** Omits an account that has no window for `target`, since its report does not show that quota is available. */
	#scopeAccounts(accounts: Account[], target: ModelRef, scoping: "gating" | "counting"): AccountUsage[] {
		const { host } = this;
		const scopeAll = () => accounts.map(account => scopeAccount(host.modules, account, target, scoping));
		return (runOrLogError(host, "scope the usage report", scopeAll) ?? []).filter(({ windows }) => windows.length > 0);
	}

	#getSharedUsage(provider: string): ProviderUsage {
		const file = readUsageFile(getHostStoreDirectory(this.host));
		const stored = file.kind === "ok" ? file.value.providers[provider] : undefined;
		const fetched = this.#fetchedUsage.get(provider) ?? EMPTY_USAGE;
		// An account that an earlier release stored has no `report` to scope, so it is fetched again.
		const isScopable = stored?.accounts.every(({ report }) => report);
		return stored && isScopable && stored.nextReadAt >= fetched.nextReadAt ? stored : fetched;
	}

	/** Serializes the reads for `provider` within and across processes, so that each can reuse the previous result. */
	#readUsage(
		source: UsageSource,
		provider: string,
		requirement: FreshnessRequirement,
	): Promise<ProviderUsage | undefined> {
		const directory = getHostStoreDirectory(this.host);
		const fetchIfNeeded = async () => {
			const shared = this.#getSharedUsage(provider);
			if (!needsFetch(shared, requirement, Date.now())) return shared;
			const usage = await fetchUsage(source, shared, requirement, Date.now);
			this.#fetchedUsage.set(provider, usage);
			runOrLogError(this.host, "share the usage report", () => writeProviderUsage(directory, provider, usage));
			runOrLogError(this.host, "store the weekly usage", () => {
				for (const account of usage.accounts) recordWeeklyUsage(directory, account);
			});
			return usage;
		};
		const pendingRead = Promise.resolve(this.#pendingReads.get(provider))
			.then(() => withLock(this.host, `${getUsagePath(directory)}.${encodeURIComponent(provider)}`, fetchIfNeeded))
			.catch(error => logError(this.host, "read the usage report", error) ?? undefined);
		this.#pendingReads.set(provider, pendingRead);
		return pendingRead;
	}
}
