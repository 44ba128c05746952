// Queries on the conversation of the active branch.

import type { ExtensionContext, SessionEntry } from "@oh-my-pi/pi-coding-agent";
import { WILDCARD } from "../session/prompt-queue";
import { ENTRY_TYPE } from "../store/session-entry";

export type SessionManager = ExtensionContext["sessionManager"];

/** A skill arrives as a custom message, and omp's own "." shortcut as a developer's. */
export function isFromUser(message: { role: string; attribution?: string; userInitiated?: boolean }): boolean {
	if (message.role === "user") return message.attribution !== "agent";
	return message.userInitiated === true || (message.role === "custom" && message.attribution === "user");
}

/** An answer from the model, or a `/clear`. */
function isWaitBoundary(entry: SessionEntry): boolean {
	if (entry.type !== "message") return entry.type === "reset_boundary";
	const { message } = entry;
	return message.role === "assistant" && message.stopReason !== "error" && message.stopReason !== "aborted";
}

/** Whether the active branch has such an entry since the model last answered. */
export function hasEntrySinceLastResponse(sessions: SessionManager, test: (entry: SessionEntry) => boolean): boolean {
	let entry = sessions.getLeafEntry();
	while (entry && !isWaitBoundary(entry)) {
		if (test(entry)) return true;
		entry = entry.parentId ? sessions.getEntry(entry.parentId) : undefined;
	}
	return false;
}

/** Whether the active branch has no messages, or its last one is a response that ends its run. */
export function isLastRunComplete(sessions: SessionManager): boolean {
	let entry = sessions.getLeafEntry();
	while (entry && entry.type !== "message") entry = entry.parentId ? sessions.getEntry(entry.parentId) : undefined;
	return !entry || (entry.message.role === "assistant" && entry.message.stopReason === "stop");
}

/** Returns a user message's text for `isSameText`, with a wildcard wherever omp may have rewritten the input. */
export function getMessagePattern(message: object): string {
	const parts = "richText" in message && Array.isArray(message.richText) ? message.richText : [];
	// omp removes or renames a secret, and normalizes a model mention.
	const isRewritten = parts.some(({ type }) => type === "secret" || type === "model");
	return isRewritten
		? parts.map(part => (typeof part === "string" ? part : WILDCARD)).join("")
		: getMessageText(message);
}

export function getMessageText(message: object): string {
	const content = "content" in message ? message.content : "";
	if (!Array.isArray(content)) return String(content);
	return content.flatMap(block => (block.type === "text" ? block.text : [])).join("\n");
}

/** Whether an earlier attempt added the resume message to the context, with no response since. */
export function hasResumeMessage(sessions: SessionManager, text: string): boolean {
	return hasEntrySinceLastResponse(sessions, entry => {
		if (entry.type === "custom_message") return entry.customType === ENTRY_TYPE && entry.content === text;
		if (entry.type !== "message" || entry.message.role !== "user" || isFromUser(entry.message)) return false;
		return getMessageText(entry.message) === text;
	});
}
