// The interface between an agent's adapter and its session. A subagent may be on another thread, so all arguments and
// results are plain data.

import type { ModelRef } from "../../predicate";
import type { AgentEvent } from "../../session/events";
import type { ProviderResponse } from "../omp/usage";

/** The session turns `responded` into the reducer's `responseStarted`, and reads its headers. */
export type AdapterEvent = AgentEvent | { type: "responded"; response: ProviderResponse };

/** A request that the agent is about to send. */
export interface NextRequest {
	target: ModelRef;
	isFirstOfRun: boolean;
	/** Whether the user started its run, and not a parent agent, a loop, a goal or a background job. */
	isUserPrompt: boolean;
}

/** The settings that an adapter reads. */
export interface AgentConfig {
	message: string;
	checksRequests: boolean;
}

/** The adapter's connection to its main session. */
export interface SessionConnection {
	/** Undefined until a main session has registered the agent. */
	getConfig(): AgentConfig | undefined;
	emit(event: AdapterEvent): void;
	/** Whether the agent has an episode. Resolves after the usage reports for its last failure have been read. */
	isWaiting(): Promise<boolean>;
	/** Whether `request` must be held for a pause. */
	shouldPause(request: NextRequest): Promise<boolean>;
}
