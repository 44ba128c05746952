// The page's API client: the token, and requests.

import { useEffect, useState } from "preact/hooks";
import { SECOND } from "../../time";
import type { ActionResult, Card } from "../model";

const ACTION_ATTEMPT_COUNT = 3;
/** All attempts together outlast a launch, which can take 60 s. */
const ACTION_ATTEMPT_TIMEOUT_MS = 25 * SECOND;
const NO_RESPONSE_TEXT = "The dashboard's server did not respond.";

/** Replaces the stored token only once the server has accepted it, since the URL may be an old one. */
let urlToken = new URLSearchParams(location.search).get("token");
// Remove the token from the address bar, where it would be seen and copied.
history.replaceState(null, "", `/${location.hash}`);

/** Stores the URL's token for all tabs if `isAccepted`, and discards it otherwise. Returns whether there was one. */
export function settleUrlToken(isAccepted: boolean): boolean {
	if (urlToken === null) return false;
	try {
		if (isAccepted) localStorage.setItem("token", urlToken);
		urlToken = null;
	} catch {
		// The storage is full, so this tab keeps using the URL's token.
	}
	return true;
}

export const sleep = (delayMs: number): Promise<void> => new Promise(resolve => setTimeout(resolve, delayMs));

export function fetchApi(path: string, init?: RequestInit & { headers?: Record<string, string> }): Promise<Response> {
	const authorization = `Bearer ${encodeURIComponent(urlToken ?? localStorage.getItem("token") ?? "")}`;
	return fetch(`/api/${path}`, { ...init, headers: { ...init?.headers, authorization } });
}

export const getSessionPath = (card: Card, action: string): string =>
	`sessions/${encodeURIComponent(card.id)}/${action}`;

/** Retries a request that gets no result. Every attempt has the same key, so the server executes the action once. */
export async function postAction(path: string, body: object = {}): Promise<ActionResult> {
	const headers = { "content-type": "application/json", "idempotency-key": crypto.randomUUID() };
	const init = { method: "POST", headers, body: JSON.stringify(body) };
	for (let attempt = 1; attempt <= ACTION_ATTEMPT_COUNT; attempt++) {
		if (attempt > 1) await sleep(SECOND);
		const response = await fetchApi(path, { ...init, signal: AbortSignal.timeout(ACTION_ATTEMPT_TIMEOUT_MS) }).catch(
			() => undefined,
		);
		if (response?.status === 413) return { ok: false, text: "That is over the limit of 1 MB." };
		// A reverse proxy's own error page is not a result.
		const result = await response?.json().catch(() => undefined);
		if (typeof result?.ok === "boolean") return result;
	}
	return { ok: false, unanswered: true, text: `${NO_RESPONSE_TEXT} It may or may not have done this.` };
}

async function getJson<T>(path: string, signal: AbortSignal): Promise<T> {
	const response = await fetchApi(path, { signal }).catch(() => undefined);
	const json = await response?.json().catch(() => undefined);
	if (!response?.ok || json === undefined) throw new Error(json?.text ?? NO_RESPONSE_TEXT);
	return json;
}

/** Fetches `path` again whenever `revision` changes, and keeps the previous value meanwhile. */
export function useJson<T>(path: string, revision?: unknown): { value?: T; problem?: string } {
	const [state, setState] = useState<{ value?: T; problem?: string }>({});
	useEffect(() => {
		const abort = new AbortController();
		getJson<T>(path, abort.signal).then(
			value => setState({ value }),
			({ message }) => abort.signal.aborted || setState(({ value }) => ({ value, problem: message })),
		);
		return () => abort.abort();
	}, [path, revision]);
	return state;
}
