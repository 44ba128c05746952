// Polls the server for updates, and tracks the connection state and the server's clock.

import { useEffect, useState } from "preact/hooks";
import { SECOND } from "../../time";
import { type Card, LONG_POLL_TIMEOUT_MS, type PageState, type Update } from "../model";
import { fetchApi, settleUrlToken, sleep } from "./client";
import { Observable } from "./observable";

export type ConnectionState = "connecting" | "live" | "lost" | "unauthorized";

const REQUEST_TIMEOUT_MS = 2.5 * LONG_POLL_TIMEOUT_MS;
const POLL_INTERVAL_MS = SECOND;

export const connectionState = new Observable<ConnectionState>("connecting");
/** The latest state, with every card in it. */
export const pageState = new Observable<PageState | undefined>(undefined);

let lastUpdate: Update | undefined;
/** The server's clock minus the browser's, which differ through a tunnel or a proxy. */
let clockOffsetMs = 0;

/** Without a connection, returns the time of the last update, so that no countdown runs on stale data. */
export function getServerTime(): number {
	return connectionState.value === "live" || !lastUpdate ? Date.now() + clockOffsetMs : lastUpdate.now;
}

/** Returns the server's time, and renders the component again every `intervalMs`. */
export function useNow(intervalMs: number): number {
	const [, setTickCount] = useState(0);
	useEffect(() => {
		const timer = setInterval(() => setTickCount(count => count + 1), intervalMs);
		return () => clearInterval(timer);
	}, [intervalMs]);
	return getServerTime();
}

function applyUpdate(update: Update): void {
	const { state, now } = update;
	lastUpdate = update;
	clockOffsetMs = now - Date.now();
	connectionState.set("live");
	if (!state) return;
	const cards = new Map<string, Card>([...(pageState.value?.cards ?? []), ...state.cards].map(card => [card.id, card]));
	pageState.set({ ...state, cards: state.order.flatMap(id => cards.get(id) ?? []) });
}

/** Requests one update. Returns whether the next request can follow with no delay. */
async function requestUpdate(isLongPoll: boolean): Promise<boolean> {
	// After a disconnection, an immediate response removes the warning sooner.
	const query = new URLSearchParams({
		cursor: lastUpdate?.cursor ?? "",
		wait: String(isLongPoll && connectionState.value === "live"),
	});
	const response = await fetchApi(`updates?${query}`, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) }).catch(
		() => undefined,
	);
	if (response?.status === 401) {
		if (settleUrlToken(false)) return true;
		// Polling continues, since another tab can store a valid token.
		connectionState.set("unauthorized");
		return false;
	}
	const update: Update | undefined = response?.ok ? await response.json().catch(() => undefined) : undefined;
	if (!update) {
		connectionState.set("lost");
		return false;
	}
	settleUrlToken(true);
	applyUpdate(update);
	return isLongPoll;
}

/**
 * Over HTTP/1.1 a browser opens six connections to an origin, for all its tabs together. Only the tab that holds the
 * lock keeps a request open, so that the other connections stay free for actions. The rest poll at an interval.
 */
export async function maintainConnection(): Promise<never> {
	for (;;) {
		const canContinue = await navigator.locks.request("long-poll", { ifAvailable: true }, lock =>
			requestUpdate(lock !== null),
		);
		if (!canContinue) await sleep(POLL_INTERVAL_MS);
	}
}
