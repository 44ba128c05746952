// Sends a push to an ntfy topic.

import { unescape as percentDecode } from "node:querystring";
import { SECOND } from "../time";
import type { NotificationMessage } from "./notification";

const PUSH_TIMEOUT_MS = 10 * SECOND;

/** The server rejected the push with a status that is not retryable. */
export class PushRejectedError extends Error {}

/** Posts `message` to `topicUrl`. Errors omit the URL, which grants read access to the topic. */
export async function sendPush(topicUrl: string, message: NotificationMessage): Promise<void> {
	const { title, body, priority, clickUrl } = message;
	const url = new URL(topicUrl);
	// ntfy returns 404 for a topic with a trailing slash.
	url.pathname = url.pathname.replace(/\/+$/, "");
	const headers = new Headers({ Title: title, Priority: priority });
	// Parsing encodes the characters that a header cannot hold.
	const clickTarget = URL.parse(clickUrl ?? "");
	if (clickTarget) headers.set("Click", clickTarget.href);
	if (url.username || url.password) {
		const credentials = Buffer.from(percentDecode(`${url.username}:${url.password}`));
		headers.set("Authorization", `Basic ${credentials.toString("base64")}`);
		url.username = url.password = "";
	}
	const signal = AbortSignal.timeout(PUSH_TIMEOUT_MS);
	const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "manual" }).catch(() => {
		throw new Error(signal.aborted ? "the ntfy server did not respond in time" : "the ntfy server is unreachable");
	});
	await response.body?.cancel();
	if (response.ok) return;
	const isRetryable = response.status >= 500 || response.status === 429 || response.status === 408;
	throw new (isRetryable ? Error : PushRejectedError)(`the ntfy server returned HTTP ${response.status}`);
}
