// Tracks which models are being billed as extra usage or credits, and logs the start of each billed period once.

import { createBillingBlock } from "../episode/billing";
import type { LogEvent } from "../episode/log-event";
import { summarizeBlock } from "../episode/transition";
import type { Block, ModelRef } from "../predicate";
import { type Account, findAccount } from "../usage-client";
import type { Host } from "./omp/host";
import type { ProviderResponse } from "./omp/usage";
import { scopeAccount } from "./omp/usage-report";

interface BilledRequest extends ModelRef {
	credentialId?: number;
	billedAt: number;
	/** When the billed period is expected to end. */
	resetAt: number;
	/** The previous request for this model was billed to the same credential. */
	isRepeat: boolean;
}

const getModelKey = ({ provider, model }: ModelRef): string => `${provider}/${model}`;

export const getCredentialKey = ({ provider, credentialId }: ProviderResponse): string => `${provider}/${credentialId}`;

export class BillingTracker {
	/** By model, its latest request, if that was billed. */
	readonly #billedRequests = new Map<string, BilledRequest>();
	/** By credential, the end of the billed period that was last logged. */
	readonly #loggedUntil = new Map<string, number>();

	constructor(
		private readonly host: Host,
		private readonly logEvent: (event: LogEvent, block: Block) => void,
	) {}

	/** Whether the latest request for the model and credential of `response` was billed. */
	isBilled(response: ProviderResponse): boolean {
		const request = this.#billedRequests.get(getModelKey(response));
		return request !== undefined && request.credentialId === response.credentialId;
	}

	recordUnbilled(response: ProviderResponse): void {
		this.#billedRequests.delete(getModelKey(response));
	}

	/** `accounts` are those of the provider of `response`. */
	recordBilled(response: ProviderResponse, accounts: Account[]): void {
		const { provider, model, credentialId } = response;
		const request = { provider, model, credentialId, billedAt: Date.now(), isRepeat: this.isBilled(response) };
		const block = this.#createBlock(request, accounts);
		const { resetAt, basis } = block;
		this.#billedRequests.set(getModelKey(request), { ...request, resetAt });
		if ((this.#loggedUntil.get(getCredentialKey(response)) ?? 0) > request.billedAt) return;
		this.#loggedUntil.set(getCredentialKey(response), resetAt);
		this.logEvent({ code: "billed", stop: summarizeBlock(block), resetAt, belowLimit: basis !== "report" }, block);
	}

	/** Returns the pause that keeps the next request for `target` from being billed like the previous one. */
	findPause(target: ModelRef, accounts: Account[], overriddenUntil: Record<string, number>): Block | undefined {
		const now = Date.now();
		const request = this.#billedRequests.get(getModelKey(target));
		if (!request || request.resetAt <= now) return undefined;
		// `accounts` can have windows that were unknown at the time of the response.
		const block = { ...this.#createBlock(request, accounts), since: now };
		request.resetAt = block.resetAt;
		// omp gets one request in which to move from an account with a full window to another account.
		const maySwitchAccount = block.basis === "report" && accounts.length > 1 && !request.isRepeat;
		const isOverridden = (overriddenUntil[block.window ?? ""] ?? 0) > now;
		return maySwitchAccount || isOverridden || block.resetAt <= now ? undefined : block;
	}

	#createBlock(request: Omit<BilledRequest, "resetAt">, accounts: Account[]): Block {
		const scopedAccounts = accounts.map(account => scopeAccount(this.host.modules, account, request, "counting"));
		const billedAccount = findAccount(accounts, request);
		const scopedAccount = billedAccount && scopedAccounts[accounts.indexOf(billedAccount)];
		return createBillingBlock(request, scopedAccount, scopedAccounts, request.billedAt);
	}
}
