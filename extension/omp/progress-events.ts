// Delivers the events of a response's stream and of tool calls. For each event that has a `pi.on` handler, omp builds a
// context, a UI proxy, an abort controller and a timer, and a stream has one event for each token. A listener on the
// agent's session is only a function call.

import type { ExtensionAPI, ExtensionEvent } from "@oh-my-pi/pi-coding-agent";
import { getAgentSession } from "./agent-session";
import type { Host } from "./host";

const EVENT_TYPES = [
	"message_update",
	"turn_start",
	"auto_retry_start",
	"tool_execution_start",
	"tool_execution_update",
	"tool_execution_end",
] as const;

type EventType = (typeof EVENT_TYPES)[number];

/** Without `turn_start`'s index and timestamp, which omp adds only for a `pi.on` handler. */
export type ProgressEvent =
	Extract<ExtensionEvent, { type: Exclude<EventType, "turn_start"> }> | { type: "turn_start" };

type Listener = (event: ProgressEvent) => void;

const isProgressEvent = (event: { type: string }): event is ProgressEvent =>
	EVENT_TYPES.includes(event.type as EventType);

/** Calls its listener in the order of the events, but possibly ahead of the `pi.on` handlers of earlier events. */
export class ProgressSubscription {
	readonly #pi: ExtensionAPI;
	readonly #unsubscribe?: () => void;
	/** Runs that the session has started, and whose `agent_start` handler has yet to run. */
	#pendingRunCount = 0;
	#usesHandlers = false;

	constructor(
		host: Host,
		private readonly listener: Listener,
	) {
		this.#pi = host.pi;
		this.#unsubscribe = getAgentSession(host)?.subscribe?.(event => {
			if (event.type === "agent_start") this.#pendingRunCount++;
			else if (isProgressEvent(event)) listener(event);
		});
		if (!this.#unsubscribe) this.#switchToHandlers();
	}

	/** Call from the `agent_start` handler. The run that a `/collab` guest mirrors reaches only `pi.on` handlers. */
	handleRunStart(): void {
		if (this.#pendingRunCount > 0) this.#pendingRunCount--;
		else this.#switchToHandlers();
	}

	close(): void {
		this.#unsubscribe?.();
	}

	#switchToHandlers(): void {
		if (this.#usesHandlers) return;
		this.#usesHandlers = true;
		this.close();
		// `pi.on` has an overload for each event type, and none for a union.
		const pi = this.#pi as { on(type: EventType, handler: Listener): void };
		for (const type of EVENT_TYPES) pi.on(type, this.listener);
	}
}
