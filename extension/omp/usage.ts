// Reads usage reports, response headers and credentials through omp's auth storage. The extension API has no call for them.

import type { AssistantMessage, StoredAuthCredential } from "@oh-my-pi/pi-ai";
import type { Observation } from "../../episode/state";
import type { ModelRef, ProviderQuota } from "../../predicate";
import type { Account, UsageSource } from "../../usage-client";
import { type Host, logError } from "./host";
import { canScopeReports, createAccount } from "./usage-report";

/** One stage of a provider's response to a request. */
export interface ProviderResponse extends ModelRef {
	/**
	 * `handshake`: a WebSocket has opened, before the request is sent. `headers`: an HTTP response has begun, and its
	 * stream can still fail. `completed`: the request has succeeded, over any transport.
	 */
	stage: "handshake" | "headers" | "completed";
	/** Empty at the `completed` stage. */
	headers: Record<string, string>;
	credentialId?: number;
	requestedAt: number;
}

const OVERAGE_HEADER = "anthropic-ratelimit-unified-overage-in-use";

const getAuthStorage = ({ ctx }: Host) => ctx.modelRegistry.authStorage;

const canReadReports = (host: Host): boolean =>
	typeof getAuthStorage(host).usage?.reports === "function" && canScopeReports(host.modules);

/** Returns undefined if omp has no usage report for `provider`, or none for its API keys when it has no OAuth account. */
export function createUsageSource(host: Host, provider: string): UsageSource | undefined {
	if (!canReadReports(host)) return undefined;
	const { usage, oauth, credentials } = getAuthStorage(host);
	const usageProvider = usage.providerFor(provider);
	const supportsApiKeys = () =>
		usageProvider?.supports?.({ provider, credential: { type: "api_key", apiKey: "-" } }) !== false;
	if (!usageProvider || (oauth.accounts(provider).length === 0 && !supportsApiKeys())) return undefined;
	return {
		invalidate: () => usage.invalidate(provider),
		async reports() {
			await credentials.poll?.();
			const baseUrlResolver = (name: string) => host.ctx.modelRegistry.getProviderBaseUrl(name);
			const reports = (await usage.reports({ provider, baseUrlResolver })) ?? [];
			return reports.map(report => createAccount(host.modules, report)).filter(({ windows }) => windows.length > 0);
		},
	};
}

/** Returns the `completed` stage for `message`, or undefined if its request did not succeed. */
export function createCompletedResponse(message: AssistantMessage, requestedAt: number): ProviderResponse | undefined {
	const { provider, model, credentialId, stopReason, content } = message;
	if (stopReason === "error" || stopReason === "aborted" || content.length === 0) return undefined;
	return { stage: "completed", provider, model, credentialId, requestedAt, headers: {} };
}

/** Whether Anthropic states that extra usage pays for `response`. It can do so at any utilization. */
export const hasOverageHeader = ({ headers }: ProviderResponse): boolean => headers[OVERAGE_HEADER] === "true";

/**
 * Returns the account of `response`, with the windows that its headers state, if any. Makes no request. Most responses
 * state the same windows as the one before, so those of `previous` are reused if they are unchanged.
 */
export function parseAccountFromHeaders(host: Host, response: ProviderResponse, previous?: Account): Account {
	const { provider, headers, credentialId } = response;
	const { usage, oauth } = getAuthStorage(host);
	const fetchedAt = Date.now();
	const limits = usage?.providerFor?.(provider)?.parseRateLimitHeaders?.(headers, fetchedAt)?.limits ?? [];
	const paid = hasOverageHeader(response) ? "inUse" : undefined;
	if (previous && previous.credentialId === credentialId && Bun.deepEquals(previous.report?.limits, limits))
		return { ...previous, fetchedAt, paid };

	const { accountId, email, orgId } = oauth.accounts(provider).find(entry => entry.credentialId === credentialId) ?? {};
	const metadata = { accountId, email, orgId, credentialId };
	const account = createAccount(host.modules, { provider, fetchedAt, limits, metadata });
	return paid ? { ...account, paid } : account;
}

function readCredentialBlocks(host: Host, { provider, model }: ModelRef) {
	const sessionId = host.ctx.sessionManager.getSessionId();
	return getAuthStorage(host).limits?.credentialBlocks?.(provider, sessionId, model) ?? [];
}

/** Returns the credentials that the provider has rejected for `target` with a retry delay. */
export function getCredentialBlocks(host: Host, target: ModelRef): ProviderQuota["credentialBlocks"] {
	return readCredentialBlocks(host, target).flatMap(({ credentialId, blockedUntilMs, providerTimed }) =>
		providerTimed && blockedUntilMs ? { credentialId, until: blockedUntilMs } : [],
	);
}

/** Returns a digest that changes when the credential is renewed. It is persisted, and does not reveal the secret. */
function getFingerprint(stored: StoredAuthCredential | undefined): string | undefined {
	if (!stored) return undefined;
	const { id, credential } = stored;
	const secrets = credential.type === "oauth" ? [credential.access, credential.refresh] : [credential.key];
	return Bun.SHA256.hash(JSON.stringify([id, ...secrets]), "hex").slice(0, 8);
}

/** Returns the credentials for `target`, as of the last `pollCredentials`. */
export function listCredentials(host: Host, target: ModelRef): NonNullable<Observation["credentials"]> {
	const stored = getAuthStorage(host).credentials?.list?.(target.provider) ?? [];
	return readCredentialBlocks(host, target).map(({ credentialId, blockedUntilMs }) => ({
		provider: target.provider,
		credentialId,
		isAvailable: blockedUntilMs === undefined,
		fingerprint: getFingerprint(stored.find(({ id }) => id === credentialId)),
	}));
}

/** Reloads the credentials if another process has changed them, and then calls `onChange`. Makes no request. */
export function pollCredentials(host: Host, onChange: () => void): void {
	Promise.try(() => getAuthStorage(host).credentials?.poll?.())
		.then(hasChanged => (hasChanged ? onChange() : undefined))
		.catch(error => logError(host, "poll the credentials", error));
}
