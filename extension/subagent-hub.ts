// The main session's end of the channel to its subagents. Their episodes run in the main session's reducer.

import type { AgentCommand } from "../episode/state";
import { type Channel, openChannel, type SessionMessage, type SubagentMessage } from "./agent/channel";
import { AgentConnection, type ConnectionServices } from "./agent-connection";
import { isAncestorOf, watchAgentExits } from "./omp/agent-session";
import { getRunMode, type Host } from "./omp/host";

export class SubagentHub {
	readonly #channel: Channel<SessionMessage>;
	readonly #stopWatchingExits?: () => void;

	constructor(
		private readonly host: Host,
		private readonly services: ConnectionServices,
	) {
		this.#channel = openChannel(
			(message: SubagentMessage) => this.#receive(message),
			error => services.logError("receive a subagent's message", error),
		);
		this.#stopWatchingExits = watchAgentExits(host, agent => {
			const { runtime } = services;
			if (runtime.state.subagents.has(agent)) runtime.dispatch({ type: "agent", agent, event: { type: "closed" } });
		});
	}

	sendCommand(agent: string, command: AgentCommand): void {
		this.#channel.post({ to: agent, kind: "command", command });
	}

	/** Sends the current settings to each subagent. */
	broadcastConfig(): void {
		for (const agent of this.services.runtime.state.subagents.keys()) this.#sendConfig(agent);
	}

	close(): void {
		this.#stopWatchingExits?.();
		this.#channel.close();
	}

	#sendConfig(agent: string): void {
		this.#channel.post({ to: agent, kind: "config", config: new AgentConnection(agent, this.services).getConfig() });
	}

	#register(agent: string, parentId: string | undefined): void {
		// Only ACP has several main sessions in one process.
		if (getRunMode(this.host) === "acp" && !isAncestorOf(this.host, parentId)) return;
		this.services.runtime.dispatch({ type: "subagentStarted", agent });
		this.#sendConfig(agent);
	}

	async #receive(message: SubagentMessage): Promise<void> {
		const { from: agent } = message;
		if (message.kind === "register") return this.#register(agent, message.parentId);
		if (!this.services.runtime.state.subagents.has(agent)) return;
		const connection = new AgentConnection(agent, this.services);
		if (message.kind === "event") return connection.emit(message.event);
		const { id, query } = message;
		const result = await (query.type === "isWaiting" ? connection.isWaiting() : connection.shouldPause(query.request));
		this.#channel.post({ to: agent, kind: "result", id, result });
	}
}
