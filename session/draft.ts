// The working copy that the parts of `reduceSession` update for one event.

import type { AgentCommand } from "../episode/state";
import type { SessionContext, SessionEffect } from "./events";
import type { AgentId, SessionState } from "./state";

export class Draft {
	readonly effects: SessionEffect[] = [];

	constructor(
		public state: SessionState,
		readonly context: SessionContext,
	) {}

	/** Replaces `state` with a changed copy. The reducer's input is never mutated. */
	update(changes: Partial<SessionState>): void {
		this.state = { ...this.state, ...changes };
	}

	emit(effect: SessionEffect): void {
		this.effects.push(effect);
	}

	commandAgent(agent: AgentId, command: AgentCommand): void {
		this.emit({ type: "agentCommand", agent, command });
	}
}
