// Converts a failed response to a `Failure`, with omp's error classifier and its parser for retry delays. omp's events
// hold only an error's status and text.

import type { AssistantMessage } from "@oh-my-pi/pi-ai";
import type { Failure } from "../../predicate";
import { redactSecrets } from "../../secrets";
import { truncateLine } from "../../text";
import { type Host, runOrLogError } from "./host";
import { listCredentials } from "./usage";

const TRANSIENT_CLIENT_STATUSES = [408, 425, 429];

function classifyByStatus(status: number | undefined): Failure["kind"] {
	if (status === 429) return "limit";
	if (status === 401) return "credential";
	return status === undefined || status >= 500 ? "transient" : "other";
}

/**
 * Whether the body of a 403 was HTML or empty, as a proxy's is. omp replaces most HTML bodies with their title. It
 * keeps the JSON of the Anthropic API, so there any other text is a proxy's. From other APIs it extracts the message,
 * which only a bare HTTP reason phrase is distinguishable from.
 */
function isProxyResponse({ api, errorMessage = "" }: AssistantMessage): boolean {
	const body = errorMessage.replace(/^[^{<]*?\b403\b\)?:?\s*/, "");
	if (/^(<!doctype html|<html|status code \(no body\)|(403\W*)?(forbidden)?$|HTTP 403 HTML error page)/i.test(body))
		return true;
	// omp's placeholder for an empty body from a Google API.
	if (api.startsWith("google-") && body === "Unknown error") return true;
	return api === "anthropic-messages" && errorMessage.startsWith("403 ") && !body.includes("{");
}

function classifyError({ modules }: Host, message: AssistantMessage): Failure["kind"] {
	const { errorStatus: status, errorMessage } = message;
	if (modules.errors?.isRevokedOAuthBearerError?.(message)) return "credential";
	if (status === 403 && isProxyResponse(message)) return "transient";
	if (!modules.errors?.classifyMessage) return classifyByStatus(status);
	const { classifyMessage, is, isBillingCapUsageLimit, Flag } = modules.errors;
	const errorId = classifyMessage(message);
	const hasFlag = (...flags: Parameters<typeof is>[1][]) => flags.some(flag => is(errorId, flag));

	if (hasFlag(Flag.UsageLimit)) return isBillingCapUsageLimit(status, errorMessage) ? "billingCap" : "limit";
	if (status === 402) return "billingCap";
	if (status === 401 || hasFlag(Flag.OAuthExpiry)) return "credential";
	if (hasFlag(Flag.ContextOverflow, Flag.ContentBlocked, Flag.PayloadRejected, Flag.ThinkingLoop)) return "other";
	if (hasFlag(Flag.EmptyResponse)) return "emptyResponse";
	// omp's `retriable` is unsuitable: `x-should-retry: false` clears it, but rules out only an immediate retry.
	if (status === undefined || status < 400) {
		if (hasFlag(Flag.Transient, Flag.Timeout)) return "transient";
	} else if (status >= 500 || TRANSIENT_CLIENT_STATUSES.includes(status)) return "transient";
	// A provider's 403 denies access to a valid credential, because of its plan, region or policy.
	return hasFlag(Flag.AuthFailed) && status !== 403 ? "credential" : "other";
}

/** Returns the start of the provider's message, without the JSON that `errorMessage` may wrap it in. */
function extractDetail(errorMessage: string): string {
	return truncateLine(redactSecrets(errorMessage.match(/"message":\s*"((?:[^"\\]|\\.)+)"/)?.[1] ?? errorMessage));
}

/**
 * `kind` defaults to the classification of the message's error. The retry delay is parsed only from the provider's
 * text, because the delay in omp's own events can be an estimate.
 */
export function createFailure(
	host: Host,
	message: AssistantMessage,
	at: number,
	kind = classifyError(host, message),
): Failure {
	const { provider, model, timestamp, errorStatus, errorMessage = "", credentialId } = message;
	const credentials =
		kind === "credential"
			? runOrLogError(host, "list the credentials", () => listCredentials(host, { provider, model }))
			: undefined;
	const { baseUrl } = host.ctx.model ?? {};
	return {
		provider,
		model,
		kind,
		status: errorStatus,
		detail: extractDetail(errorMessage),
		requestedAt: timestamp,
		at,
		retryAfterMs: host.modules.retryAfter?.extractProviderRetryHint?.(provider, errorMessage, baseUrl) || undefined,
		credentialId,
		fingerprints: credentials?.flatMap(({ fingerprint }) => fingerprint ?? []),
	};
}

/** Whether a response that is not an error has no output. omp discards such a response and retries. */
export function isEmptyResponse({ stopReason, content }: AssistantMessage): boolean {
	if (stopReason !== "stop" && stopReason !== "toolUse") return false;
	return content.every(block => {
		if (block.type === "thinking") return stopReason === "toolUse" || !block.thinkingSignature?.trim();
		return block.type === "text" && block.text.trim() === "";
	});
}
