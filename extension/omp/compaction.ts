// omp's cold-cache compaction. omp runs it before a user turn only, and the extension API can neither tell whether it is
// due nor start it: `ctx.compact` aborts the run, and applies the manual methods instead of `compaction.idleMethodOrder`.

import type { AgentMessage } from "@oh-my-pi/pi-agent-core";
import { ENTRY_TYPE } from "../../store/session-entry";
import { getAgentSession, waitForStoredMessages } from "./agent-session";
import type { Host } from "./host";
import { getOmpSetting } from "./settings";

/** The one custom message type that omp treats as a user turn, if it is attributed to the user. */
const USER_TURN_TYPE = "skill-prompt";

/** Whether omp would compact the context before a user turn that started now, and can be made to start one. */
export function isCompactionDue(host: Host): boolean {
	const session = getAgentSession(host);
	return session?.queueDeferredMessage !== undefined && session.getPendingColdCompaction?.() !== undefined;
}

/** Whether the user's settings make a context of `tokenCount` tokens eligible for compaction once the cache expires. */
export function isEligibleForCompaction(host: Host, tokenCount: number): boolean {
	const threshold = Number(getOmpSetting(host, "compaction.idleThresholdTokens"));
	return getOmpSetting(host, "compaction.idleEnabled") === true && threshold > 0 && tokenCount >= threshold;
}

/** Whether omp has a credential for the current model. Without one, it rejects a new turn and raises no event. */
export async function hasCredential(host: Host): Promise<boolean> {
	const { model, modelRegistry } = host.ctx;
	const apiKey = model && (await modelRegistry.getApiKey(model, getAgentSession(host)?.sessionId));
	return Boolean(apiKey);
}

/**
 * Continues the current run with a hidden user turn, for which omp compacts with `query` as the user's text. The message
 * is excluded from the model's context, so it changes neither the request nor the initiator that Copilot bills by.
 * `pi.sendMessage` cannot be used, because it never starts a turn for an excluded message.
 */
export function queueCompactionTurn(host: Host, query: string): void {
	getAgentSession(host)?.queueDeferredMessage?.({
		role: "custom",
		customType: USER_TURN_TYPE,
		attribution: "user",
		content: query,
		details: { name: ENTRY_TYPE, path: "", lineCount: 0 },
		display: false,
		excludeFromContext: true,
		timestamp: Date.now(),
	});
}

/**
 * Starts a turn with `text` as a visible custom message. omp's compaction keeps only the newest user-role message whole,
 * so a resume message of that role would expose the user's own prompt to it.
 */
export function sendCustomResumeMessage(host: Host, text: string): void {
	const message = { role: "custom", customType: ENTRY_TYPE, attribution: "agent", display: true } as const;
	getAgentSession(host)?.queueDeferredMessage?.({ ...message, content: text, timestamp: Date.now() });
}

/** Whether `message` was queued by `queueCompactionTurn`. */
export const isCompactionTurn = (message: AgentMessage): boolean =>
	message.role === "custom" && message.customType === USER_TURN_TYPE && message.excludeFromContext === true;

/** Resolves once the agent loop has stopped and its messages are stored, so that a compaction reads all of them. */
export async function waitForLoopEnd(host: Host): Promise<void> {
	await getAgentSession(host)?.agent?.waitForIdle?.();
	await waitForStoredMessages(host);
}
