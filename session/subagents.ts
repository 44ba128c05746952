// A subagent's events. Each subagent has its own episode, and shares the session's cancellation and pause overrides.

import { INITIAL_EPISODE } from "../episode/state";
import { SECOND } from "../time";
import type { Draft } from "./draft";
import { dispatchToEpisode, updateSubagent } from "./episodes";
import type { AgentEvent } from "./events";
import { logDroppedTexts } from "./prompt-queue";

/** Time for omp to start the parent's run with a background subagent's result, ahead of the next queued prompt. */
const RESULT_DELIVERY_DELAY_MS = 5 * SECOND;

export function addSubagent(draft: Draft, agent: string): void {
	const { subagents, sessionId } = draft.state;
	if (subagents.has(agent)) return;
	draft.update({ subagents: new Map(subagents).set(agent, { episode: INITIAL_EPISODE, isRunning: true, sessionId }) });
}

function endSubagentRun(draft: Draft, agent: string): void {
	const { subagents, precedingWork } = draft.state;
	if (subagents.get(agent)?.isRunning && precedingWork.kind === "finished") {
		draft.update({ precedingWork: { kind: "finished", sendAt: draft.context.now + RESULT_DELIVERY_DELAY_MS } });
	}
	updateSubagent(draft, agent, { isRunning: false });
}

function removeSubagent(draft: Draft, agent: string): void {
	dispatchToEpisode(draft, agent, { type: "abandoned", by: "agentStopped" });
	endSubagentRun(draft, agent);
	const subagents = new Map(draft.state.subagents);
	subagents.delete(agent);
	draft.update({ subagents });
}

export function reduceSubagentEvent(draft: Draft, agent: string, event: AgentEvent): void {
	switch (event.type) {
		case "runStarted":
			updateSubagent(draft, agent, { isRunning: true });
			dispatchToEpisode(draft, agent, event);
			break;
		case "runEnded":
			if (event.next !== "continue") endSubagentRun(draft, agent);
			break;
		case "closed":
			removeSubagent(draft, agent);
			break;
		case "ompQueueCleared":
			logDroppedTexts(draft, event.texts);
			break;
		case "requestSucceeded":
		case "failed":
		case "ompRetryScheduled":
		case "interrupted":
		case "cannotHold":
			dispatchToEpisode(draft, agent, event);
			break;
	}
}
