// The connection between a subagent and its main session. omp runs some subagents on worker threads, with their own
// modules and globals, so every subagent uses a BroadcastChannel, whichever thread it is on.

import { withTimeout } from "../../async";
import type { AgentCommand } from "../../episode/state";
import { SECOND } from "../../time";
import type { AdapterEvent, AgentConfig, NextRequest, SessionConnection } from "./connection";

type Query = { type: "isWaiting" } | { type: "shouldPause"; request: NextRequest };

export type SubagentMessage = { from: string } & (
	| { kind: "register"; parentId?: string }
	| { kind: "event"; event: AdapterEvent }
	| { kind: "query"; id: number; query: Query }
);

export type SessionMessage = { to: string } & (
	| { kind: "config"; config: AgentConfig }
	| { kind: "command"; command: AgentCommand }
	| { kind: "result"; id: number; result: boolean }
);

/** Longer than a usage read can take, and shorter than the 30 s that omp allows a handler. */
const QUERY_TIMEOUT_MS = 25 * SECOND;

export interface Channel<Outgoing> {
	post(message: Outgoing): void;
	close(): void;
}

export function openChannel<Incoming, Outgoing>(
	onMessage: (message: Incoming) => void,
	onError: (error: unknown) => void,
): Channel<Outgoing> {
	const channel = new BroadcastChannel("omp-auto-resume 2") as BroadcastChannel & { unref(): void };
	let isOpen = true;
	channel.onmessage = ({ data }) => Promise.try(onMessage, data).catch(onError);
	channel.unref();
	return {
		post: message => (isOpen ? channel.postMessage(message) : undefined),
		close() {
			isOpen = false;
			channel.close();
		},
	};
}

/** The subagent's end. */
export class ChannelConnection implements SessionConnection {
	#config?: AgentConfig;
	#lastQueryId = 0;
	readonly #pendingQueries = new Map<number, (result: boolean) => void>();
	readonly #channel: Channel<SubagentMessage>;

	constructor(
		private readonly agent: { id: string; parentId?: string },
		private readonly executeCommand: (command: AgentCommand) => void,
		onError: (error: unknown) => void,
	) {
		this.#channel = openChannel((message: SessionMessage) => this.#receive(message), onError);
		this.#channel.post({ from: agent.id, kind: "register", parentId: agent.parentId });
	}

	getConfig(): AgentConfig | undefined {
		return this.#config;
	}

	emit(event: AdapterEvent): void {
		this.#channel.post({ from: this.agent.id, kind: "event", event });
	}

	isWaiting(): Promise<boolean> {
		return this.#sendQuery({ type: "isWaiting" });
	}

	shouldPause(request: NextRequest): Promise<boolean> {
		return this.#sendQuery({ type: "shouldPause", request });
	}

	close(): void {
		this.emit({ type: "closed" });
		this.#channel.close();
	}

	async #sendQuery(query: Query): Promise<boolean> {
		const id = ++this.#lastQueryId;
		const pending = new Promise<boolean>(resolve => this.#pendingQueries.set(id, resolve));
		this.#channel.post({ from: this.agent.id, kind: "query", id, query });
		const result = await withTimeout(QUERY_TIMEOUT_MS, pending);
		this.#pendingQueries.delete(id);
		return result === true;
	}

	#receive(message: SessionMessage): void {
		if (message.to !== this.agent.id) return;
		if (message.kind === "config") this.#config = message.config;
		else if (message.kind === "command") this.executeCommand(message.command);
		else this.#pendingQueries.get(message.id)?.(message.result);
	}
}
